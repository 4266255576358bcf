package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"
)

// bashCompletion takes the place of the library's script, which needs the bash-completion package and passes the
// typed words to eval. Where nothing is offered, bash completes file names.
const bashCompletion = `_%[1]s_complete() {
  local word=${COMP_WORDS[COMP_CWORD]} request=("${COMP_WORDS[@]:0:COMP_CWORD}") offer
  [[ $word == -* ]] && request+=("$word")
  COMPREPLY=()
  while IFS=: read -r offer _; do
    [[ $offer == "$word"* ]] && COMPREPLY+=("$offer")
  done < <("${request[@]}" --generate-shell-completion 2>/dev/null)
}
complete -o default -F _%[1]s_complete %[1]s
`

func (p *program) configureCompletion(c *cli.Command) {
	c.Hidden, c.Usage = false, "print a completion script for bash, zsh, fish or pwsh"
	c.Command("bash").Action = func(context.Context, *cli.Command) error {
		return p.print(fmt.Appendf(nil, bashCompletion, p.Name))
	}
}
