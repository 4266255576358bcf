package console_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/junban/junban/kit/console"
)

func ExampleNew() {
	dir, _ := os.MkdirTemp("", "flows")
	defer os.RemoveAll(dir)
	mux := http.NewServeMux()
	roleOf := func(*http.Request) string { return "viewer" } // the product's own sign-in

	c, err := console.New(console.Config{
		Dir:       dir,
		Schedules: true,
		Authorize: func(r *http.Request, action console.Action) error {
			switch role := roleOf(r); {
			case role == "":
				return console.ErrUnauthenticated
			case role != "admin" && action != console.View:
				return errors.New("only an admin may")
			}
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	mux.Handle("/workflows/", http.StripPrefix("/workflows", c))

	for _, method := range []string{http.MethodGet, http.MethodPut} {
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(method, "/workflows/api/flows/nightly.yaml", nil))
		fmt.Println(method, w.Code)
	}
	// Output:
	// GET 404
	// PUT 403
}
