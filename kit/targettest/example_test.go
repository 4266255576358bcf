package targettest_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/junban/junban"
)

// A Page is a document on a web server.
type Page struct{ Server, Path string }

func (p Page) String() string { return "page:" + p.Path }

func (p Page) Exists(ctx context.Context) (bool, error) {
	status, err := send(ctx, http.MethodHead, p.Server+p.Path, nil)
	if err == nil && status != http.StatusOK && status != http.StatusNotFound {
		err = fmt.Errorf("checking %s: status %d", p, status)
	}
	return status == http.StatusOK, err
}

func send(ctx context.Context, method, url string, body io.Reader) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func Example() {
	var published atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			published.Store(true)
		} else if !published.Load() {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	page := Page{server.URL, "/news"}
	task := &junban.Func{Name: "publish", Target: page, Do: func(ctx context.Context) error {
		_, err := send(ctx, http.MethodPut, page.Server+page.Path, strings.NewReader("Tea is ready."))
		return err
	}}
	for range 2 {
		report, err := junban.Run(context.Background(), task)
		if err != nil {
			log.Fatal(err)
		}
		result, _ := report.Result(task)
		fmt.Printf("%s (%s)\n", result.State, result.Reason)
	}
	// Output:
	// succeeded (page:/news is missing)
	// skipped (its outputs exist)
}
