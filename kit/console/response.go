package console

import (
	"compress/gzip"
	"encoding/json"
	"mime"
	"net/http"
	"strings"
)

const plainText = "text/plain; charset=utf-8"

type object = map[string]any

func sendJSON(w http.ResponseWriter, r *http.Request, status int, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	send(w, r, status, "application/json", append(body, '\n'))
	return nil
}

// send ignores errors in writing: they mean that the client has gone.
func send(w http.ResponseWriter, r *http.Request, status int, contentType string, body []byte) {
	const worthCompressing = 16 << 10
	w.Header().Set("Content-Type", contentType)
	w.Header().Add("Vary", "Accept-Encoding")
	if accepted := r.Header.Get("Accept-Encoding"); len(body) < worthCompressing || !strings.Contains(accepted+",", "gzip,") {
		w.WriteHeader(status)
		_, _ = w.Write(body)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	w.WriteHeader(status)
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	_, _ = compressed.Write(body)
	_ = compressed.Close()
}

func attachAs(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// redirect keeps location relative, as http.Redirect does not: the console does not know its own prefix.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
}
