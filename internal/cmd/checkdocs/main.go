// Checkdocs, run at the top of the repository, holds the manual to the code:
// each piece of Go in it stands in a file that CI compiles, each test that it
// cites exists, and each of its links leads somewhere.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	goBlock  = regexp.MustCompile("(?s)```go\n(.*?)```")
	pieces   = regexp.MustCompile(`\n\s*(\.\.\.|// \.\.\.)?\s*\n`)
	testName = regexp.MustCompile("`((?:Test|Fuzz|Benchmark)[A-Z]\\w+)`")
	link     = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	comment  = regexp.MustCompile(`(?m)(^|\s)//.*$`)
)

func main() {
	log.SetFlags(0)
	var all strings.Builder
	for _, text := range tracked("*.go") {
		all.WriteString(bare(text))
	}
	code, faults := all.String(), 0
	for page, text := range tracked("*.md") {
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
		for _, to := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), to[1])); err != nil {
				fault("the link to %s is broken", to[1])
			}
		}
	}
	if faults > 0 {
		os.Exit(1)
	}
	fmt.Println("docs: ok")
}

// bare is code without its comments and layout.
func bare(code string) string {
	return strings.Join(strings.Fields(comment.ReplaceAllString(code, "")), "")
}

func tracked(pattern string) map[string]string {
	list, err := exec.Command("git", "ls-files", pattern).Output()
	if err != nil {
		log.Fatal("listing files with git: ", err)
	}
	files := map[string]string{}
	for path := range strings.FieldsSeq(string(list)) {
		text, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		files[path] = string(text)
	}
	return files
}
