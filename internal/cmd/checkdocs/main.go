// Checkdocs, run at the top of the repository, holds the manual to the code:
// each piece of Go in it stands in a file that CI compiles, each block of output
// is an Example's, each test that it cites exists, and each link leads somewhere.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	goBlock  = regexp.MustCompile("(?s)```go\n(.*?)```")
	pieces   = regexp.MustCompile(`\n\s*(\.\.\.|// \.\.\.)?\s*\n`)
	testName = regexp.MustCompile("`((?:Test|Fuzz|Benchmark)[A-Z]\\w+)`")
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	output   = regexp.MustCompile("(?s)```output\n(.*?)```")
	anyBlock = regexp.MustCompile("(?s)```.*?```")
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unspelt  = regexp.MustCompile(`[^\pL\pN _-]`)
	comment  = regexp.MustCompile(`(?m)(^|\s)//.*$`)
)

func main() {
	log.SetFlags(0)
	var all, commented strings.Builder
	for _, text := range tracked("*.go") {
		all.WriteString(bare(text))
		commented.WriteString(unspaced(strings.ReplaceAll(text, "\t//", "")))
	}
	code, pages, faults := all.String(), tracked("*.md"), 0
	for page, text := range pages {
		fault := func(format string, what string) {
			faults++
			log.Printf("%s: %s", page, fmt.Sprintf(format, what))
		}
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			for _, piece := range pieces.Split(block[1], -1) {
				if !strings.Contains(code, bare(piece)) {
					fault("this is in no Go file:\n%s", piece)
				}
			}
		}
		for _, name := range testName.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code, "func"+name[1]+"(") {
				fault("there is no %s", name[1])
			}
		}
		for _, block := range output.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(commented.String(), "Output:"+unspaced(block[1])) {
				fault("no Example prints this:\n%s", block[1])
			}
		}
		for _, to := range link.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			file := path.Join(path.Dir(page), cmp.Or(to[1], path.Base(page)))
			if _, err := os.Stat(file); err != nil || to[2] != "" && !hasAnchor(pages[file], to[2]) {
				fault("the link %s is broken", to[0][1:])
			}
		}
	}
	if faults > 0 {
		os.Exit(1)
	}
	fmt.Println("docs: ok")
}

// bare is code without its comments and layout.
func bare(code string) string { return unspaced(comment.ReplaceAllString(code, "")) }

func unspaced(text string) string { return strings.Join(strings.Fields(text), "") }

// hasAnchor spells headings as GitHub does.
func hasAnchor(page, anchor string) bool {
	return slices.ContainsFunc(heading.FindAllStringSubmatch(anyBlock.ReplaceAllString(page, ""), -1), func(title []string) bool {
		return strings.ReplaceAll(unspelt.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
	})
}

func tracked(pattern string) map[string]string {
	list, err := exec.Command("git", "ls-files", pattern).Output()
	if err != nil {
		log.Fatal("listing files with git: ", err)
	}
	files := map[string]string{}
	for file := range strings.FieldsSeq(string(list)) {
		text, err := os.ReadFile(file)
		if err != nil {
			log.Fatal(err)
		}
		files[file] = string(text)
	}
	return files
}
