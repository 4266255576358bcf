package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABadBodyIsExplainedInJSONsTermsAndBriefly(t *testing.T) {
	f := setUp(t)
	long := strings.Repeat("9", 5000)
	for _, c := range []struct{ path, body, want string }{
		{"check", `[]`, `it has a list in place of an object`},
		{"check", `{"source": 1}`, `"source" has a number in place of text, near byte 12`},
		{"check", `{"flow": {"jobs": {}}}`, `"jobs" has an object in place of a list, near byte 19`},
		{"check", `{"flow": {"jobs": [true]}}`, `"jobs" has true or false in place of an object, near byte 23`},
		{"check", `{"flow": {"jobs": [{"reuse": "yes"}]}}`, `"reuse" has text in place of true or false, near byte 34`},
		{"check", `{"flow": {"concurrency": 1.5}}`, `"concurrency" has 1.5 in place of a whole number, near byte 28`},
		{"check", `{"flow": {"concurrency": ` + long + `}}`, `"concurrency" has a number that is out of range, near byte 5025`},
		{"check", `{"flow": {"jobs": [{"position": {"x": 1e999}}]}}`, `"x" has a number that is out of range, near byte 43`},
		{"check", `{"flow": {"edges": [["a","b","c"]]}}`, `an edge must be two names, [from, to], and not ["a","b","c"]`},
		{"check", `{"flow": {"edges": [["a"]]}}`, `an edge must be two names, [from, to], and not ["a"]`},
		{"check", `{"sauce": ""}`, `it has the unknown key "sauce"`},
		{"check", `{"` + long + `": ""}`, `it has the unknown key "` + long[:80] + `…"`},
		{"check", `{"a\nb": ""}`, `it has the unknown key "a…"`},
		{"check", `{"source": "`, `it ends in the middle of a value`},
		{"check", `{source: ""}`, `it is not JSON: invalid character 's' looking for beginning of object key string, near byte 2`},
		{"flows/f.yaml/runs", `{"params": {"N": 1}}`, `"params" has a number in place of text, near byte 18`},
		{"runs/1/resume", `{"redo": "a"}`, `"redo" has text in place of a list, near byte 12`},
	} {
		refusal := f.call("POST /api/"+c.path, c.body).refused(http.StatusBadRequest, "bad_request")
		assert.Equal(t, "the body is not what this request takes: "+c.want, refusal.Message)
	}
}

func TestNoAnswerRepeatsMoreThanTheStartOfABadValue(t *testing.T) {
	f := setUp(t)
	f.write("f.yaml", `{name: f, jobs: [{name: a, task: probe}]}`)
	id := f.awaitEnd(f.start("f.yaml").ID).ID
	long := strings.Repeat("x", 240)
	for request, body := range map[string]any{
		"POST /api/flows/f.yaml/runs":                           object{"params": object{long: ""}},
		fmt.Sprintf("POST /api/runs/%d/resume", id):             object{"redo": []string{long}},
		"GET /api/flows/" + long + ".yaml":                      nil,
		fmt.Sprintf("GET /api/runs/%d/tasks?state=", id) + long: nil,
	} {
		assert.Contains(t, f.call(request, body).Body.String(), `\"`+long[:80]+`…\"`, request)
	}
}
