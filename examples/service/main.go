// Service makes reports on request. All requests share four workers and two database connections.
//
//	curl localhost:8080/totals/2027-01-02
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
)

// A database stands in for a real one.
type database struct{ queries atomic.Int32 }

func (db *database) total(ctx context.Context, day junban.Date) (int, error) {
	db.queries.Add(1)
	select {
	case <-time.After(200 * time.Millisecond):
		_, _, dayOfMonth := day.Date()
		return 100 * dayOfMonth, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

type databaseKey struct{}

// Total is one day's sales. Its file is the cache.
type Total struct {
	junban.Returns[int]
	Day junban.Date
}

func (t Total) Output() junban.Target { return junban.File("out", "totals", t.Day.String()+".json") }

func (Total) Policy() junban.Policy {
	return junban.Policy{Resources: map[string]int{"db": 1}, Timeout: time.Minute}
}

func (t Total) Run(ctx context.Context) error {
	total, err := ctx.Value(databaseKey{}).(*database).total(ctx, t.Day)
	if err != nil {
		return err
	}
	return t.Return(ctx, total)
}

func newHandler(db *database) http.Handler {
	workflow := junban.Workflow{Pool: junban.NewPool(4, map[string]int{"db": 2}), Logger: slog.Default()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /totals/{day}", func(w http.ResponseWriter, r *http.Request) {
		var task Total
		if err := task.Day.UnmarshalText([]byte(r.PathValue("day"))); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, total := context.WithValue(r.Context(), databaseKey{}, db), 0
		report, err := workflow.Run(ctx, task)
		if err == nil {
			total, err = junban.Value(ctx, report, task)
		}
		if err != nil {
			http.Error(w, "the total cannot be made", http.StatusInternalServerError)
			return
		}
		fmt.Fprintln(w, total)
	})
	return mux
}

func main() {
	addr := flag.String("addr", "localhost:8080", "where to listen")
	flag.Parse()
	server := http.Server{Addr: *addr, Handler: newHandler(new(database)), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
