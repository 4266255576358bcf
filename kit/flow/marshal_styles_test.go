package flow_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A piece is a run of a file's bytes, with the path of the part of the flow that it spells. Loose ones, such as commas
// and blank lines, may come and go with their neighbours.
type piece struct {
	text, path string
	isComment  bool
	isLoose    bool
}

// An author writes a random flow in a random style. The styles are model-written, after those that people use.
type author struct {
	*rand.Rand
	pieces   []piece
	step     string
	compact  bool // lists are not indented under their keys
	comments int
	sharing  []string // paths whose text another part also uses, or that use another's
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

var sampleTexts = []string{
	"make", "./load.sh --all", "echo 🚀 𠮷", "売上 を 集計 する", "a: b", "it's here", `say "hi"`, "007", "true", "x # y", "[ -s f ]", "*.csv",
	"cat a | sort > b", "one\ntwo\n", "if x; then\n  y\n\n  # z\nfi", " padded ", "null", "tab\there", "- a", "a, b", `C:\dir`,
}

func (a *author) oneIn(n int) bool { return a.IntN(n) == 0 }

func (a *author) put(path, text string) { a.pieces = append(a.pieces, piece{text: text, path: path}) }

func (a *author) loose(text string) { a.pieces = append(a.pieces, piece{text: text, isLoose: true}) }

func (a *author) comment(path, before string) {
	a.comments++
	a.pieces = append(a.pieces, piece{text: fmt.Sprintf("%s# note %d. 🙂", before, a.comments), path: path, isComment: true})
}

func (a *author) endLine(path string) {
	if a.oneIn(4) {
		a.comment(path, pick(a.Rand, " ", "    "))
	}
	a.loose(pick(a.Rand, "\n", "\n", "\n", "\n", " \n"))
}

func (a *author) above(path, indent string) {
	if a.oneIn(8) {
		a.loose("\n")
		a.comment(path[:max(strings.LastIndex(path, "/"), 0)], indent) // a heading, which belongs to no one entry
		a.loose("\n\n")
	} else if a.oneIn(4) {
		a.loose("\n")
	}
	if a.oneIn(4) {
		a.comment(path, indent)
		a.loose("\n")
	}
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func (a *author) word(text string, bracketed bool) string {
	isPlain := !strings.ContainsAny(text, "'\"#:*[\t\n") && text[0] != ' ' && text[0] != '-' && text != "null" && (!bracketed || !strings.Contains(text, ","))
	switch {
	case isPlain && !a.oneIn(3):
		return text
	case !strings.Contains(text, "\n") && a.oneIn(2):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return quoted(text)
}

// A field is a key with a text, a number, a []string, or fields of its own.
type field struct {
	key   string
	value any
}

func (a *author) block(path, indent string, fields []field, dash string) {
	for i, f := range fields {
		at, start := path+"/"+f.key, indent
		if i == 0 && dash != "" {
			a.loose(dash)
			start = ""
		} else {
			a.above(at, indent)
		}
		key := f.key
		if key != strings.ToUpper(key) && a.oneIn(12) {
			key = strings.ToUpper(key[:1]) + key[1:]
		}
		a.loose(start)
		a.put(at, key+":")
		a.blockValue(at, indent, f.value)
	}
}

func (a *author) blockValue(path, indent string, value any) {
	gap, inner := pick(a.Rand, " ", " ", "   "), indent+a.step
	text, isText := value.(string)
	fields, isMap := value.([]field)
	list, isList := value.([]string)
	switch {
	case isText && strings.Contains(text, "\n") && !a.oneIn(4):
		a.put(path, map[bool]string{true: " |", false: " |-"}[strings.HasSuffix(text, "\n")])
		a.endLine(path)
		a.put(path, inner+strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+inner)+"\n")
	case isText && strings.Count(text, " ") > 1 && text[0] != ' ' && !strings.Contains(text, "\n") && a.oneIn(2):
		a.put(path, " >-")
		a.endLine(path)
		a.put(path, inner+strings.Replace(text, " ", "\n"+inner, 1)+"\n")
	case isText:
		a.put(path, gap+a.word(text, false))
		a.endLine(path)
	case isMap && !a.oneIn(3):
		a.endLine(path)
		a.block(path, inner, fields, "")
	case isList && a.oneIn(2):
		a.endLine(path)
		for _, item := range list {
			a.put(path+"/"+item, a.listIndent(indent)+"- "+a.word(item, false))
			a.endLine(path + "/" + item)
		}
	default:
		a.put(path, gap)
		a.bracketed(path, value, "")
		a.endLine(path)
	}
}

func (a *author) listIndent(indent string) string {
	if a.compact {
		return indent
	}
	return indent + a.step
}

// bracketed writes on one line or, given a line break with its indentation, on many.
func (a *author) bracketed(path string, value any, newline string) {
	var fields []field
	brackets := "[]"
	switch value := value.(type) {
	case string:
		a.put(path, a.word(value, true))
		return
	case []field:
		fields, brackets = value, "{}"
	case []string:
		for _, item := range value {
			fields = append(fields, field{item, item})
		}
	default:
		a.put(path, fmt.Sprint(value))
		return
	}
	padding := pick(a.Rand, "", " ")
	a.put(path, brackets[:1])
	for i, f := range fields {
		at := path + "/" + f.key
		if a.loose(newline + padding); brackets == "{}" {
			a.put(at, f.key+": ")
		}
		if a.bracketed(at, f.value, ""); i < len(fields)-1 || a.oneIn(4) {
			a.loose(",")
		}
		if newline != "" && a.oneIn(3) {
			a.comment(at, " ")
		}
	}
	a.loose(newline + padding)
	a.put(path, brackets[1:])
}

func (a *author) json(path string, value any, newline, space string) {
	var fields []field
	brackets := "[]"
	switch value := value.(type) {
	case []field:
		fields, brackets = value, "{}"
	case []string:
		for _, item := range value {
			fields = append(fields, field{item, item})
		}
	case items:
		fields = value
	default:
		data, _ := json.Marshal(value)
		a.put(path, string(data))
		return
	}
	inner := newline + a.step
	if newline == "" || path != "" && a.oneIn(3) {
		newline, inner = "", ""
	}
	a.put(path, brackets[:1])
	for i, f := range fields {
		if i > 0 {
			a.loose("," + map[bool]string{true: space}[inner == ""])
		}
		if a.loose(inner); brackets == "{}" {
			a.put(path+"/"+f.key, quoted(f.key)+":"+space)
		}
		a.json(path+"/"+f.key, f.value, inner, space)
	}
	a.loose(newline)
	a.put(path, brackets[1:])
}

type (
	items []field // a list, with a name for each item's path
	raw   string  // YAML as it is
)

func (a *author) someOf(fields ...field) []field {
	return slices.DeleteFunc(fields, func(field) bool { return a.oneIn(2) })
}

func (a *author) params() []field {
	return append(a.someOf(field{"HOST", pick(a.Rand, sampleTexts...)}, field{"PORT", 5432}), field{"MODE", pick(a.Rand, sampleTexts...)})
}

func (a *author) job(name string) []field {
	fields := append([]field{{"name", name}, {"sh", pick(a.Rand, sampleTexts...)}}, a.someOf(
		field{"description", pick(a.Rand, sampleTexts...)}, field{"params", a.params()}, field{"retries", a.IntN(3)}, field{"timeout", "10m"},
		field{"inputs", []string{"a.sql", "b.sql", "c.sql"}[:1+a.IntN(3)]}, field{"position", []field{{"x", 10}, {"y", 20}}})...)
	if a.oneIn(3) {
		a.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	}
	return fields
}

// write returns the file's name, and leaves its text in pieces.
func (a *author) write() (file string) {
	a.step, a.compact = pick(a.Rand, "  ", "  ", "    "), a.oneIn(3)
	var jobs, edges items
	for i := range 1 + a.IntN(5) {
		name := fmt.Sprint(pick(a.Rand, "job", "ジョブ"), i)
		if jobs = append(jobs, field{name, a.job(name)}); i > 0 {
			from := jobs[a.IntN(i)].key
			edges = append(edges, field{from + ">" + name, []string{from, name}})
		}
	}
	head := append([]field{{"name", "nightly"}}, a.someOf(field{"description", pick(a.Rand, sampleTexts...)}, field{"schedule", "0 3 * * *"}, field{"params", a.params()})...)
	if a.oneIn(4) {
		a.step = pick(a.Rand, "  ", "\t")
		a.json("", append(head, field{"jobs", jobs}, field{"edges", edges}), pick(a.Rand, "\n", "\n", ""), pick(a.Rand, " ", " ", ""))
		a.loose(pick(a.Rand, "", "\n"))
		return "f.json"
	}

	if a.oneIn(2) {
		a.comment("", "")
		a.loose("\n")
	}
	a.put("", pick(a.Rand, "", "---\n", "%YAML 1.1\n---\n"))
	a.block("", "", head, "")
	a.put("", "x-defaults: &defaults\n"+a.step+"backoff: 5s\n"+a.step+"timeout: &hour 1h\n")
	a.yamlJobs(jobs)
	a.yamlEdges(edges)
	switch last := &a.pieces[len(a.pieces)-1]; {
	case a.oneIn(3):
		a.put("", pick(a.Rand, "...\n", "\n# The end.\n"))
	case last.isLoose && a.oneIn(2):
		last.text = ""
	}
	return "f.yaml"
}

func (a *author) yamlJobs(jobs items) {
	a.put("", "jobs:")
	a.endLine("")
	indent, dash, hasBase := a.listIndent(""), pick(a.Rand, "- ", "- ", "-   "), false
	inner := indent + strings.Repeat(" ", len(dash))
	for i, job := range jobs {
		path, fields, anchor := "/jobs/"+job.key, job.value.([]field), ""
		switch {
		case i == 0 && a.oneIn(2):
			anchor, hasBase = "&base", true
		case hasBase && a.oneIn(2):
			fields, a.sharing = slices.Insert(fields, a.IntN(len(fields)), field{"<<", raw("*base")}), append(a.sharing, path)
		case a.oneIn(3):
			fields = slices.Insert(fields, a.IntN(len(fields)), field{"<<", raw("*defaults")})
		case a.oneIn(3):
			fields = append(fields, field{"backoff", raw("*hour")})
		}
		switch a.above(path, indent); {
		case a.oneIn(4):
			a.put(path, indent+dash+anchor+" ")
			a.bracketed(path, fields, pick(a.Rand, "", "\n"+inner))
			a.endLine(path)
		case anchor != "" || a.oneIn(8):
			a.put(path, indent+dash+anchor)
			a.endLine(path)
			a.block(path, inner, fields, "")
		default:
			a.block(path, inner, fields, indent+dash)
		}
	}
}

func (a *author) yamlEdges(edges items) {
	a.above("", "")
	a.put("", "edges:")
	if len(edges) == 0 {
		a.loose(" []")
		a.endLine("")
		return
	}
	if indent := a.listIndent(""); a.oneIn(2) {
		a.endLine("")
		for _, edge := range edges {
			path, ends := "/edges/"+edge.key, edge.value.([]string)
			if a.above(path, indent); a.oneIn(5) {
				a.put(path+"/"+ends[0], indent+"- - "+ends[0]+"\n")
				a.put(path+"/"+ends[1], indent+"  - "+ends[1])
			} else {
				a.put(path, indent+"- ")
				a.bracketed(path, ends, "")
			}
			a.endLine(path)
		}
		return
	}
	newline := pick(a.Rand, "", "\n"+a.step)
	a.put("/edges", " [")
	for i, edge := range edges {
		a.loose(newline)
		if a.bracketed("/edges/"+edge.key, edge.value, ""); i < len(edges)-1 {
			a.loose(",")
		}
		if newline != "" && a.oneIn(2) {
			a.comment("/edges/"+edge.key, " ")
		}
	}
	a.loose(newline)
	a.put("/edges", "]")
	a.endLine("")
}
