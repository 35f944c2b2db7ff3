package components

import "github.com/maxence-charriere/go-app/v10/pkg/app"

// An Icon is a drawing on a 16 by 16 grid, as SVG shapes that take the colour of the text.
type Icon string

const (
	circleShape   = `<circle cx="8" cy="8" r="6"/>`
	documentShape = `<path d="M9 1.75H4.5a1 1 0 0 0-1 1v10.5a1 1 0 0 0 1 1h7a1 1 0 0 0 1-1V5.25zM9 2v3.5h3.5"/>`
)

// The icons.
const (
	IconWaiting  Icon = `<circle cx="8" cy="8" r="6" stroke-dasharray="1.6 3.1"/>`
	IconSpinner  Icon = `<circle cx="8" cy="8" r="6" opacity=".25"/><path class="spin" d="M8 2a6 6 0 0 1 6 6"/>`
	IconDone     Icon = circleShape + `<path d="m5.5 8.2 1.7 1.7 3.3-3.6"/>`
	IconFailed   Icon = circleShape + `<path d="m6 6 4 4m0-4-4 4"/>`
	IconStopped  Icon = circleShape + `<path d="M5.5 8h5"/>`
	IconPaused   Icon = circleShape + `<path d="M6.5 6v4m3-4v4"/>`
	IconInfo     Icon = circleShape + `<path d="M8 7.5V11M8 5.2v.1"/>`
	IconHelp     Icon = circleShape + `<path d="M6.3 6.4A1.75 1.75 0 1 1 8 8.3v.5M8 11v.1"/>`
	IconClock    Icon = circleShape + `<path d="M8 4.75V8l2.2 1.4"/>`
	IconGlobe    Icon = circleShape + `<path d="M2 8h12M8 2c-3 3.3-3 8.7 0 12 3-3.3 3-8.7 0-12"/>`
	IconDot      Icon = `<circle cx="8" cy="8" r="3" fill="currentColor" stroke="none"/>`
	IconWarning  Icon = `<path d="M8 2.25 14.25 13.25H1.75zM8 6.5v3M8 11.3v.1"/>`
	IconOffline  Icon = `<path d="M2 2l12 12M11 12.5H4.75a3 3 0 0 1-.5-5.95M7 3.6a4 4 0 0 1 4.9 3.15 2.9 2.9 0 0 1 2 4.3"/>`
	IconCheck    Icon = `<path d="m3.25 8.5 3 3 6.5-7"/>`
	IconClose    Icon = `<path d="m4 4 8 8m0-8-8 8"/>`
	IconPlus     Icon = `<path d="M8 3v10M3 8h10"/>`
	IconChevron  Icon = `<path d="m6 4 4 4-4 4"/>`
	IconBack     Icon = `<path d="M13 8H3m4-4L3 8l4 4"/>`
	IconUp       Icon = `<path d="M8 13V3M4 7l4-4 4 4"/>`
	IconDown     Icon = `<path d="M8 3v10M4 9l4 4 4-4"/>`
	IconSearch   Icon = `<circle cx="7" cy="7" r="4.5"/><path d="m10.5 10.5 3.25 3.25"/>`
	IconCopy     Icon = `<rect x="5.5" y="5.5" width="8.25" height="8.25" rx="1.5"/><path d="M10.5 3.25a1 1 0 0 0-1-1H3.75a1.5 1.5 0 0 0-1.5 1.5V9.5a1 1 0 0 0 1 1"/>`
	IconLink     Icon = `<path d="m6.25 9.75 3.5-3.5M7.25 4.25l1-1a3.18 3.18 0 0 1 4.5 4.5l-1 1M8.75 11.75l-1 1a3.18 3.18 0 0 1-4.5-4.5l1-1"/>`
	IconExternal Icon = `<path d="M9.5 2.5h4v4m0-4L7.75 8.25M12 9.75v2.75a1 1 0 0 1-1 1H3.5a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1h2.75"/>`
	IconDownload Icon = `<path d="M8 2.25v8M4.75 7 8 10.25 11.25 7M2.75 13.5h10.5"/>`
	IconTrash    Icon = `<path d="M2.5 4.25h11M6 4V2.25h4V4M4 4.5l.6 8.3a1 1 0 0 0 1 .95h4.8a1 1 0 0 0 1-.95l.6-8.3"/>`
	IconRetry    Icon = `<path d="M2.75 2.75V6H6M3 6a5.4 5.4 0 1 1-.2 3.4"/>`
	IconPlay     Icon = `<path d="M4.75 3v10l8-5z" fill="currentColor"/>`
	IconPause    Icon = `<path d="M5.25 3.5v9m5.5-9v9" stroke-width="2.5"/>`
	IconStop     Icon = `<rect x="4" y="4" width="8" height="8" rx="1.25" fill="currentColor"/>`
	IconThought  Icon = `<path d="M6 11.5c0-1.75-2.25-2.4-2.25-5.25a4.25 4.25 0 0 1 8.5 0C12.25 9.1 10 9.75 10 11.5zM6.5 14h3"/>`
	IconTool     Icon = `<path d="M11.3 2.2a3.75 3.75 0 0 0-4.75 4.85L2.6 11a1.7 1.7 0 0 0 2.4 2.4l3.95-3.95A3.75 3.75 0 0 0 13.8 4.7l-2.3 2.05-1.85-.4-.4-1.85z"/>`
	IconOutput   Icon = documentShape + `<path d="M6 8.5h4M6 11h4"/>`
	IconFile     Icon = documentShape
	IconFolder   Icon = `<path d="M1.75 4a1 1 0 0 1 1-1H6l1.5 1.75h5.75a1 1 0 0 1 1 1V12a1 1 0 0 1-1 1H2.75a1 1 0 0 1-1-1z"/>`
	IconAttach   Icon = `<path d="m13 7.75-4.75 4.75a3.18 3.18 0 0 1-4.5-4.5l5-5a2.12 2.12 0 0 1 3 3l-5 5a1.06 1.06 0 0 1-1.5-1.5l4.25-4.25"/>`
	IconLog      Icon = `<path d="M3 4.25h10M3 8h10M3 11.75h6"/>`
	IconTerminal Icon = `<rect x="1.75" y="2.75" width="12.5" height="10.5" rx="1.75"/><path d="m4.75 6 2 2-2 2m4 .25h2.5"/>`
	IconColumns  Icon = `<rect x="1.75" y="2.75" width="12.5" height="10.5" rx="1.75"/><path d="M6 3v10m4-10v10"/>`
	IconCode     Icon = `<path d="M5.25 4.5 1.75 8l3.5 3.5m5.5-7 3.5 3.5-3.5 3.5"/>`
	IconMember   Icon = `<circle cx="8" cy="5.25" r="2.75"/><path d="M2.75 13.75c.6-2.4 2.6-3.5 5.25-3.5s4.65 1.1 5.25 3.5"/>`
	IconSquad    Icon = `<circle cx="6" cy="5.5" r="2.4"/><path d="M1.5 13.25c.5-2.1 2.2-3.1 4.5-3.1s4 1 4.5 3.1M10.75 3.25a2.4 2.4 0 0 1 0 4.5m1.75 2.7c1 .5 1.7 1.4 2 2.8"/>`
	IconChat     Icon = `<path d="M2.25 4.25a1.5 1.5 0 0 1 1.5-1.5h8.5a1.5 1.5 0 0 1 1.5 1.5v5.5a1.5 1.5 0 0 1-1.5 1.5H7.5L4.75 13.75v-2.5h-1a1.5 1.5 0 0 1-1.5-1.5z"/>`
	IconShield   Icon = `<path d="M8 1.75 13.25 3.75v4c0 3.2-2.2 5.4-5.25 6.5C4.95 13.15 2.75 10.95 2.75 7.75v-4z"/>`
	IconScreen   Icon = `<rect x="1.75" y="2.75" width="12.5" height="8.25" rx="1.5"/><path d="M5.5 13.75h5M8 11v2.5"/>`
	IconSettings Icon = `<path d="M2.25 4.75h6m4 0h1.5M2.25 11.25h1.5m4 0h6"/><circle cx="10.25" cy="4.75" r="1.9"/><circle cx="5.75" cy="11.25" r="1.9"/>`
	IconKey      Icon = `<circle cx="5.25" cy="10.75" r="3"/><path d="m7.5 8.5 6-6M11.25 4.75l2 2"/>`
	IconLogout   Icon = `<path d="M6.25 2.5h-2.5a1 1 0 0 0-1 1v9a1 1 0 0 0 1 1h2.5M6.75 8h7m-3-3 3 3-3 3"/>`
	IconLogo     Icon = `<path d="M2.5 3.75h6M5.5 8h8M3.5 12.25h5.5" stroke-width="2.4"/><circle cx="12.75" cy="12.25" r="1.3" fill="currentColor" stroke="none"/>`
)

// UI draws the icon. Screen readers skip it, so put a word beside it or a label on its control.
func (i Icon) UI() app.UI {
	return app.Raw(`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true">` + string(i) + `</svg>`)
}
