package flow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"
)

const savedHookFile = "hook.json"

// Alert runs the flow's on_failure for an event that no open run tells of. It takes no lock and writes nothing, so it
// works while the flow is running, and on a full disk. What the command prints goes to log, which may be nil.
func (g *Graph) Alert(ctx context.Context, e Event, log *slog.Logger) error {
	if g.Flow.OnFailure == "" {
		return nil
	}
	r := &Run{Graph: g, RunInfo: RunInfo{ID: e.Run, Scheduled: cmp.Or(e.Time, time.Now())}}
	if stored, err := g.state.Info(e.Run); err == nil {
		r.Params, e.Log = stored.Params, cmp.Or(e.Log, g.state.NewestLog(e.Run))
	}
	r.workflow.Logger = log
	r.readyCommands()
	// What cannot be resolved may be the very thing to tell of, so it stops only a command that would use it.
	var found problemList
	r.resolution = g.resolveRun(r.RunInfo, &found, &found)
	if err := found.err(); err != nil {
		variables := r.resolution.HookVariables()
		for _, name := range word.FindAllString(g.Flow.OnFailure, -1) {
			if g.Flow.Params[name] != "" && variables[name] == "" {
				return &HookError{Hook: onFailure, Err: fmt.Errorf("its param %s has no value: %w", name, err)}
			}
		}
	}
	r.masked = r.resolution.maskedSecrets()
	e.Reason = r.masked.Mask(e.Reason)
	return r.hook(ctx, onFailure, g.top, g.Flow.OnFailure, e.variables()...)
}

// hookOnly returns a flow with just what the on_failure of f needs.
func (f *Flow) hookOnly(file string) *Flow {
	hook := &Flow{
		Version: formatVersion, Name: cmp.Or(f.Name, nameOfFile(file)), Shell: f.Shell, Dates: f.Dates, Params: f.Params,
		EnvFile: f.EnvFile, Secrets: f.Secrets,
		OnFailure: f.OnFailure, Jobs: []Job{{Name: "none", Sh: "true"}},
	}
	if _, err := f.Location(); err == nil {
		hook.Timezone = f.Timezone
	}
	if _, ok := ParseDuration(f.HookTimeout); ok {
		hook.HookTimeout = f.HookTimeout
	}
	return hook
}

// SaveHook keeps the flow's on_failure in its state, where [Loader.LoadHook] finds it once the file no longer loads.
func (g *Graph) SaveHook() error {
	if g.Flow.OnFailure == "" {
		return os.RemoveAll(g.state.Path(savedHookFile))
	}
	hook := g.Flow.hookOnly(g.File)
	text, _ := json.Marshal(hook)
	if saved, _ := os.ReadFile(g.state.Path(savedHookFile)); bytes.Equal(saved, text) {
		return nil
	}
	return g.state.WriteJSON(savedHookFile, hook)
}

// LoadHook is Load for [Graph.Alert] alone. Of a file that does not load, it gives the hook that was last saved, or
// else what can still be read of it.
func (l Loader) LoadHook(file string) (*Graph, error) {
	g, loadErr := l.Load(file)
	if loadErr == nil {
		return g, nil
	}
	state, path, err := locate(file, l.State)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(state.Path(savedHookFile))
	if _, readable := errors.AsType[Problems](loadErr); readable && errors.Is(err, fs.ErrNotExist) {
		source, _, _ := new(loading).read(path)
		if f, _ := Parse(file, source); f != nil {
			text, err = json.Marshal(f.hookOnly(file))
		}
	}
	if err != nil {
		return nil, loadErr
	}
	return l.LoadBytes(file, text)
}
