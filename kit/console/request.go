package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/echo"
)

const (
	maxDocumentBody = 32 << 20 // holds a flow of 100,000 jobs
	maxCommandBody  = 1 << 20

	// Decoded, a few bytes of JSON can take kilobytes, so a body's size alone does not bound its cost.
	maxDocumentJobs = 100_000
	maxBodyObjects  = 4 * maxDocumentJobs
	maxBodyValues   = 20 * maxDocumentJobs
)

// readJSON decodes a body of at most limit bytes. An empty one leaves v as it is.
func readJSON(w http.ResponseWriter, r *http.Request, limit int64, v any) error {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is over %d MiB", limit>>20)
	if r.ContentLength > limit {
		return tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if objects, values := countJSON(body); objects > maxBodyObjects || values > maxBodyValues {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "the body holds more than %d objects or %d values", maxBodyObjects, maxBodyValues)
	}
	if err == nil {
		err = decodeJSON(body, v)
	}
	if err != nil {
		return badRequest("the body is not what this request takes: %v", err)
	}
	return nil
}

func countJSON(body []byte) (objects, values int) {
	for i, quoted := 0, false; i < len(body); i++ {
		switch b := body[i]; {
		case b == '"':
			quoted = !quoted
		case b == '\\':
			i++
		case quoted:
		case b == '{':
			objects++
		case b == '[', b == ',':
			values++
		}
	}
	return objects, values
}

var byteOrderMark = []byte("\uFEFF")

func decodeJSON(body []byte, v any) error {
	if !utf8.Valid(body) { // the decoder would replace what it cannot read
		return errors.New("it is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, byteOrderMark)))
	decoder.DisallowUnknownFields()
	decoder.UseNumber() // a float64 would round a long integer in a job's fields
	err := decoder.Decode(v)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			return errors.New("more follows the first value")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return reword(err)
}

// reword puts the decoder's error in JSON's terms: its own names Go types.
func reword(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("it is not JSON: %w, near byte %d", syntax, syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("it has %s", wrongValue(mismatch))
		}
		key := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:] // the rest of the path names embedded structs
		return fmt.Errorf("%q has %s, near byte %d", strings.ToLower(key), wrongValue(mismatch), mismatch.Offset)
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok { // this error has no type
		return errors.New("it has the unknown key " + quoted)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends in the middle of a value")
	}
	return err
}

var jsonKinds = map[string]string{"string": "text", "number": "a number", "bool": "true or false", "array": "a list", "object": "an object"}

func wrongValue(mismatch *json.UnmarshalTypeError) string {
	want := "an object"
	switch zero := reflect.Zero(mismatch.Type); {
	case zero.CanInt():
		want = "a whole number"
	case zero.CanFloat():
		want = "a number"
	case zero.Kind() == reflect.String:
		want = "text"
	case zero.Kind() == reflect.Bool:
		want = "true or false"
	case zero.Kind() == reflect.Slice, zero.Kind() == reflect.Array:
		want = "a list"
	}
	kind, number, _ := strings.Cut(mismatch.Value, " ")
	switch {
	case number == "":
		return jsonKinds[kind] + " in place of " + want
	case want == "a whole number" && strings.ContainsAny(number, ".eE"):
		return echo.Clip(number) + " in place of " + want
	}
	return "a number that is out of range"
}

// A query reads a URL's parameters, and keeps the last fault in err.
type query struct {
	url.Values
	err error
}

func queryOf(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = badRequest("the query is malformed: %v", err)
	}
	return &query{values, err}
}

func (q *query) number(key string, absent, least, most int64) int64 {
	if q.Get(key) == "" {
		return absent
	}
	n, err := strconv.ParseInt(q.Get(key), 10, 64)
	if err != nil || n < least || n > most {
		q.err = badRequest("%s must be a whole number from %d to %d", key, least, most)
	}
	return n
}

// cursor reads an ID, a revision or a line's number; absent is 0.
func (q *query) cursor(key string) int64 { return q.number(key, 0, 0, 1<<53) }

func (q *query) limit(absent, most int64) int { return int(q.number("limit", absent, 1, most)) }

// time reads an RFC 3339 time; absent is the zero one.
func (q *query) time(key string) time.Time {
	t, err := time.Parse(time.RFC3339, q.Get(key))
	if err != nil && q.Get(key) != "" {
		q.err = badRequest("%s must be a time such as 2027-01-02T03:00:00Z", key)
	}
	return t
}

func (q *query) dryRun() bool { return q.choice("dryRun", "true", "false") == "true" }

// task reads a task's index, or history.NoTask; absent is nil.
func (q *query) task(key string) *int {
	if q.Get(key) == "" {
		return nil
	}
	return new(int(q.number(key, 0, -1, math.MaxInt32)))
}

// choice returns a value that is one of choices, or "" if it is absent.
func (q *query) choice(key string, choices ...string) string {
	value := q.Get(key)
	if value != "" && !slices.Contains(choices, value) {
		q.err = badRequest("%s must be one of %q", key, choices)
	}
	return value
}

func (c *Console) withRun(serve func(http.ResponseWriter, *http.Request, *history.Store, int64) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
		if err != nil {
			return notFound("a run's id is a number")
		}
		store, err := c.runner.History()
		if err != nil {
			return err
		}
		return serve(w, r, store, id)
	}
}
