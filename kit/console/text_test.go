package console

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

const japaneseFlow = "# 夜間の処理\nname: 東京\njobs: [{name: a, task: probe}]\n"

func TestAFileThatCannotBeShownIsNotSavedOver(t *testing.T) {
	shiftJIS, err := japanese.ShiftJIS.NewEncoder().String(japaneseFlow)
	require.NoError(t, err)
	for _, text := range []string{shiftJIS, "\uFEFF" + shiftJIS} {
		f := setUp(t)
		f.write("f.yaml", text)
		assert.Contains(t, f.call("GET /api/flows/f.yaml", nil).refused(422, "invalid").Message, "UTF-8")
		f.call("PUT /api/flows/f.yaml", object{"source": threeJobs, "revision": revisionOf([]byte(text))}).refused(422, "invalid")
		assert.Equal(t, text, f.text("f.yaml"))
		assert.Contains(t, f.call("GET /api/flows", nil).Body.String(), "save it as UTF-8")
	}
}

func TestUTF16IsShownAsTextAndStaysUTF16(t *testing.T) {
	encode := func(text string) string {
		text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return text
	}
	f := setUp(t)
	f.write("f.yaml", encode(japaneseFlow))
	d := f.get("f.yaml")
	require.Equal(t, japaneseFlow, d.Source)
	decode[document](f.call("PUT /api/flows/f.yaml", object{"source": d.Source + "# more\n", "revision": d.Revision}), http.StatusOK)
	assert.Equal(t, encode(japaneseFlow+"# more\n"), f.text("f.yaml"))
}

func TestABodyIsUTF8WithOrWithoutAMark(t *testing.T) {
	const body = `{"source": "[[\"東京\", \"b\"]]"}`
	f := setUp(t)
	assert.Contains(t, f.call("POST /api/import", "\uFEFF"+body).Body.String(), `"name":"東京"`)
	shiftJIS, err := japanese.ShiftJIS.NewEncoder().String(body)
	require.NoError(t, err)
	assert.Contains(t, f.call("POST /api/import", shiftJIS).refused(400, "bad_request").Message, "UTF-8")
}

func TestDataBesideTheFlowsIsNotParsed(t *testing.T) {
	f := setUp(t)
	data := "[" + strings.Repeat(`{"id": 1},`, 100_000) + "0]"
	f.write("data.json", data)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Empty(t, f.listing())
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(10*len(data)))
}
