// Package soak holds the tests that try to make Junban give a wrong result: a campaign of real kills, simulated power
// cuts, failing disks and limits, and stored files that are cut short. They use only public APIs, and run on Unix.
//
//	go test -v -timeout 30m ./internal/soak -run Campaign -kills 1000 -seed 7
//
// With -claims=false the campaign uses targets that have no claims, and with -records=false it sets OnChange
// to Keep. Either way it is expected to fail. -calendars keeps it to fan-outs, backfills and servers.
package soak
