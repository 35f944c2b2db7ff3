package components

import (
	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/wasm/client"
)

// ConnectionBadge draws the state of the connection to the server, and announces its changes.
func ConnectionBadge(l Lang, state client.State) app.HTMLSpan {
	status := Status{IconWaiting, ToneMuted, l.T("connecting")}
	switch state {
	case client.Live:
		status = Status{IconDot, ToneSuccess, l.T("live")}
	case client.Reconnecting:
		status = Status{IconOffline, ToneWarning, l.T("reconnecting")}
	case client.SignedOut:
		status = Status{IconKey, ToneError, l.T("logged out")}
	case client.Connecting:
	}
	return status.Badge().Class("connection").Role("status")
}
