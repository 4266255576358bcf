module github.com/junban/junban/bench

go 1.26.0

require (
	github.com/junban/junban v0.0.0-00010101000000-000000000000
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/magefile/mage v1.17.2
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/junban/junban => ../
