package tasklog

import "context"

// A Place is where a record has been stored, so that the handlers after a Router need not store it again.
type Place struct {
	Writer *Writer // flush it before anyone is told to look there
	Path   string
	Offset int64
	Text   string // a line break follows it
}

// placed is context.WithValue at one allocation a line.
type placed struct {
	context.Context
	place Place
}

type placeKey struct{}

func (p *placed) Value(key any) any {
	if key == (placeKey{}) {
		return &p.place
	}
	return p.Context.Value(key)
}

// PlaceOf returns the place of the record that a slog.Handler was given with ctx, or nil if it has none.
func PlaceOf(ctx context.Context) *Place {
	place, _ := ctx.Value(placeKey{}).(*Place)
	return place
}
