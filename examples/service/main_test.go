package main

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRequestsForOneDayShareOneQuery(t *testing.T) {
	t.Chdir(t.TempDir())
	db := new(database)
	handler := newHandler(db)
	get := func(day string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/totals/"+day, nil))
		return reply
	}
	var requests sync.WaitGroup
	for range 10 {
		requests.Go(func() { assert.Equal(t, "200\n", get("2027-01-02").Body.String()) })
	}
	requests.Wait()
	assert.EqualValues(t, 1, db.queries.Load())
	assert.Equal(t, http.StatusBadRequest, get("soon").Code)
}
