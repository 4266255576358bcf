package flow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/junban/junban/kit/internal/secret"
)

// readEnvironment reads every env_file and finds every secret, before anything is expanded.
func (rs *resolver) readEnvironment() {
	rs.envFiles = map[*document]map[string]string{}
	values := map[string]string{}
	for _, in := range rs.graph.includes { // each after the one that includes it
		if rs.envFiles[in.doc] == nil && len(in.doc.EnvFile) > 0 {
			rs.envFiles[in.doc] = rs.readEnvFiles(in)
		}
		for _, name := range in.doc.Secrets {
			text, _ := rs.environment(in, name)
			switch {
			case in.isGiven(name): // checkSecrets sees that it is made from another
			case strings.TrimSpace(text) == "":
				rs.mendable.add(in.doc.lines.at("secrets"), "the secret %s is not set, or is empty; set it in the environment, or in an env_file", name)
			case values[name] != "" && values[name] != text:
				values[name+" of "+in.doc.Name] = text
			default:
				values[name] = text
			}
		}
	}
	rs.secrets = secret.NewSet(values)
	top := rs.graph.top.doc
	for _, name := range slices.Sorted(maps.Keys(rs.given)) {
		if held := rs.secrets.In(rs.given[name]); held != "" || slices.Contains(top.Secrets, name) {
			rs.mendable.add(top.lines.at("secrets"), "a run's params are stored, so %s cannot be given as one; set the secret %s in the environment, or in an env_file", name, cmp.Or(held, name))
		} else if job, captured := top.captures[name]; captured {
			rs.mendable.add(top.jobLines[job].at("capture"), "%s is what it captures, and cannot be given as a param", name)
		}
	}
}

// isGiven reports whether an including job or flow has a param of this name.
func (in *include) isGiven(name string) bool {
	return in.parent != nil && (has(in.job.Job.Params, name) || has(in.parent.doc.Params, name) || in.parent.isGiven(name))
}

// checkSecrets takes the scope of an included flow. Those who include it may give it one secret under the name of another.
func (s *scope) checkSecrets() {
	for _, name := range s.file.doc.Secrets {
		if _, at := s.find(name, jobLevel); at == environmentLevel {
			continue
		}
		if v, err := s.lookup(name, jobLevel); err == nil && v.secret == "" {
			s.mendable.add(s.in.job.at.at("flow"), "%s is a secret of the included flow, so its value here must be made from a secret", name)
		}
	}
}

// environment looks in the process's environment, then in the env files from the outermost flow inwards.
func (rs *resolver) environment(in *include, name string) (text string, ok bool) {
	if text, ok = rs.Variable(name); ok && (text != "" || !in.hasSecret(name)) {
		return text, true
	}
	for ; in != nil; in = in.parent {
		if inFile, set := rs.envFiles[in.doc][name]; set {
			text, ok = inFile, true
		}
	}
	return text, ok
}

// namedInEnvFiles returns the env files' variables that a command names, with any secret left as a reference. Only
// those count towards a job's record, since such a file is often shared with other programs.
func (s *scope) namedInEnvFiles(command string) map[string]string {
	if len(s.envFiles) == 0 {
		return nil
	}
	named := map[string]string{}
	for _, name := range word.FindAllString(command, -1) {
		if _, at := s.find(name, jobLevel); at != environmentLevel || s.in.hasSecret(name) {
			continue
		}
		for in := s.in; in != nil; in = in.parent {
			if has(s.envFiles[in.doc], name) {
				text, _ := s.environment(s.in, name)
				named[name] = s.concealed(text).recorded
			}
		}
	}
	return named
}

func (in *include) hasSecret(name string) bool {
	return in != nil && (slices.Contains(in.doc.Secrets, name) || in.parent.hasSecret(name))
}

func (rs *resolver) readEnvFiles(in *include) map[string]string {
	all := map[string]string{}
	for _, file := range in.doc.EnvFile {
		path := file
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			home, _ := rs.home()
			path = home + "/" + rest
		}
		path = pathFrom(in.dir, path)
		variables, err := readEnvFile(path)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			rs.mendable.add(in.doc.lines.at("env_file"), "env_file %q: %v", file, err)
		}
		maps.Copy(all, variables)
		rs.ownFiles = append(rs.ownFiles, path)
	}
	return all
}

// refuseSecret is for a value that would be stored or shown.
func (v value) refuseSecret() error {
	if v.secret == "" {
		return nil
	}
	return fmt.Errorf("it would hold the secret %s, and so store it; a secret reaches a job only as a variable", v.secret)
}
