// Not Go code. This file keeps the page's source and node_modules out of ./... and out of the kit's download.
module github.com/junban/junban/kit/console/web

go 1.26.0
