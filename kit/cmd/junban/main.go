// Junban runs, checks, draws and exports flows, and serves the console for them.
package main

import (
	_ "time/tzdata" // flows name time zones, and small containers have none

	"github.com/junban/junban/kit/cli"
)

func main() {
	cli.App{Name: "junban", Usage: "run workflows, and resume them where they stopped"}.Main()
}
