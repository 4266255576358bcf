package secret_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/junban/junban/kit/internal/secret"
)

func TestAStreamIsMaskedAlikeHoweverItIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.MapOfN(rapid.StringMatching(`[A-C]`), rapid.StringMatching(`[ab]{1,5}`), 1, 3).Draw(t, "secrets")
		writes := rapid.SliceOf(rapid.StringMatching(`[ab.]{0,6}`)).Draw(t, "writes")
		set, out := secret.NewSet(values), new(strings.Builder)
		w := set.Writer(out)
		for _, text := range writes {
			fmt.Fprint(w, text)
		}
		require.NoError(t, w.Close())
		whole := strings.Join(writes, "")
		require.Equal(t, set.Mask(whole), out.String())
		require.Equal(t, whole, set.Reveal(set.Hide(whole)))

		var public []byte
		for at := range len(whole) {
			covered := false
			for _, value := range values {
				covered = covered || strings.Contains(whole[max(0, at-len(value)+1):min(len(whole), at+len(value))], value)
			}
			if !covered {
				public = append(public, whole[at])
			}
		}
		require.Equal(t, string(public), strings.ReplaceAll(out.String(), secret.Mask, ""))
	})
}

func TestCommonSpellingsAreMasked(t *testing.T) {
	const password, key = `p@ss "it's"/1`, "{\n  first-long-line\n  second-long-line\n}\n"
	set := secret.NewSet(map[string]string{"PW": password, "KEY": key})
	for text, want := range map[string]string{
		fmt.Sprintf("%q", password): `"***"`, url.QueryEscape(password): "***", url.UserPassword("me", password).String(): "me:***",
		base64.StdEncoding.EncodeToString([]byte(password)): "***Q==", `+ echo 'p@ss "it'\''s"/1'`: "+ echo '***'",
		key: "***\n", "> second-long-line\r\n> }": "> ***\r\n> }",
	} {
		assert.Equal(t, want, set.Mask(text))
	}
}

// As in the Authorization header that curl -v prints.
func TestASecretIsMaskedAnywhereInBase64(t *testing.T) {
	set := secret.NewSet(map[string]string{"PW": "correct-horse"})
	for user, want := range map[string]string{"me": "bWU6***Q==", "etl": "ZXRsOm***U=", "root": "cm9vdDp***"} {
		assert.Equal(t, want, set.Mask(base64.StdEncoding.EncodeToString([]byte(user+":correct-horse"))))
	}
}

func TestBase64ThatIsBrokenIntoLinesIsMasked(t *testing.T) {
	const token = "a token so long that the base64 command prints it on two lines, as openssl does"
	encoded := base64.StdEncoding.EncodeToString([]byte(token))
	for _, width := range []int{64, 76} {
		assert.Equal(t, "***\n***w==", secret.NewSet(map[string]string{"TOKEN": token}).Mask(encoded[:width]+"\n"+encoded[width:]))
	}
}

func TestLogsAreMasked(t *testing.T) {
	var out strings.Builder
	type login struct{ Password *string }
	password := "hunter2"
	log := secret.NewSet(map[string]string{"PW": password}).Logger(slog.New(slog.NewJSONHandler(&out, nil)))
	log.With("bound", password).Info("with "+password, "error", errors.New(password), "bytes", []byte(password), slog.Group("g", "in", password), "login", login{&password}, "n", 1)
	assert.NotContains(t, out.String(), password)
	assert.Equal(t, 5, strings.Count(out.String(), secret.Mask))
	assert.Contains(t, out.String(), `"n":1`)
}
