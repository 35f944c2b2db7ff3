// Command wasm is the app as it runs in the browser. The server embeds it; see server/api/web.
package main

import (
	"runtime/debug"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/ui"
)

func main() {
	// The live heap is a few MB, so by default a quarter of the time spent streaming goes to collecting it.
	debug.SetGCPercent(300)

	boot, err := ui.ReadBoot()
	if err != nil {
		panic(err)
	}
	// go-app asks for a root at every navigation, and keeps the first, which does its own routing.
	app.RouteWithRegexp("", func() app.Composer {
		root := ui.New(boot)
		boot = ui.Boot{}
		return root
	})
	app.RunWhenOnBrowser()
}
