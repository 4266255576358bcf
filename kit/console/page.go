package console

import (
	"cmp"
	"embed"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
)

//go:embed dist
var bundle embed.FS

// pageFile returns the name in bundle that r asks for, and whether that is there.
func pageFile(r *http.Request) (name string, ok bool) {
	name = "dist/" + cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	_, err := fs.Stat(bundle, name)
	return name, err == nil
}

func servePage(w http.ResponseWriter, r *http.Request) error {
	name, _ := pageFile(r)
	body, err := bundle.ReadFile(name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return errNoSuchPath
	}
	// The page's URLs are relative, so its own must end in a slash.
	if asked, _, _ := strings.Cut(r.RequestURI, "?"); r.URL.Path == "/" && strings.HasPrefix(asked, "/") && !strings.HasSuffix(asked, "/") {
		redirect(w, "./"+path.Base(asked)+"/"+r.RequestURI[len(asked):])
		return nil
	}
	if strings.HasPrefix(name, "dist/assets/") { // their names hold a hash
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	send(w, r, http.StatusOK, cmp.Or(mime.TypeByExtension(path.Ext(name)), plainText), body)
	return nil
}
