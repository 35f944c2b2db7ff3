package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"squadwatch/server/api/auth"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/route"
	"squadwatch/wasm/ui"
	"squadwatch/wasm/ui/api"
	"squadwatch/wasm/ui/components"
)

// The headers that the service worker and the server exchange; see static/sw.js.
const (
	// viewerHeader identifies the principal of a response, so that one user's cached runs are never served to another.
	viewerHeader = "Squadwatch-Viewer"
	// offlineCopyHeader requests a run page for the offline cache. titleHeader is the title of that page.
	offlineCopyHeader = "Squadwatch-Copy"
	titleHeader       = "Squadwatch-Title"
)

// authorizePage returns the principal if it may view the page at r.URL. Otherwise it writes a redirect and returns nil.
func authorizePage(w http.ResponseWriter, r *http.Request) *auth.Principal {
	principal, pageRoute := auth.GetPrincipal(r.Context()), route.Parse(r.URL.EscapedPath())
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case principal == nil:
		http.Redirect(w, r, auth.LoginPath(r), http.StatusSeeOther)
	case principal.Role != "" && pageRoute != route.Route{Page: route.Wall, Role: principal.Role}:
		http.Redirect(w, r, route.WallPath(principal.Role), http.StatusSeeOther)
	default:
		return principal
	}
	return nil
}

func (s *Site) servePage(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/api/") {
		apperror.WriteResponse(w, r, apperror.New(errorcode.NotFound, "no such route: %s %.200q", r.Method, r.URL.Path))
		return
	}
	principal := authorizePage(w, r)
	if principal == nil {
		return
	}
	env := ui.ApplyURL(readPreferences(r), r.URL)
	env.Viewer = components.Viewer{Name: principal.Name, Access: components.Access(principal.Access), Project: principal.Project, Role: principal.Role}
	env.IsOfflineCopy = env.Route.Page == route.Run && r.Header.Get(offlineCopyHeader) != ""
	boot := ui.Boot{Env: env, View: ui.Load(r.Context(), s.executeQuery, env)}
	if principal.Role == "" && !env.IsOfflineCopy {
		if err := s.loadShellData(r, &boot); err != nil {
			boot.View = ui.NewErrorView(err)
		}
	}

	status := http.StatusOK
	switch {
	case boot.View.Missing:
		status = http.StatusNotFound
	case boot.View.Failure != nil:
		status = apperror.GetHTTPStatus(boot.View.Failure.Code)
	case env.IsOfflineCopy:
		w.Header().Set(titleHeader, url.PathEscape(boot.View.Run.LiveSnapshot.Run.Title))
	}
	s.writeAppPage(w, r, status, boot)
}

// loadShellData sets boot.Env.Server and boot.Recent, which the app shell displays on every page.
func (s *Site) loadShellData(r *http.Request, boot *ui.Boot) error {
	response, err := api.RunQuery[struct{ Server components.Server }](r.Context(), s.executeQuery, `{ server { version model scripted webSearch } }`, nil)
	if err != nil {
		return err
	}
	boot.Env.Server = response.Server
	boot.Recent, err = ui.LoadRecentSessions(r.Context(), s.executeQuery)
	return err
}

// serveOfflinePage serves the service worker's fallback for a page that is not cached. It contains no user data.
func (s *Site) serveOfflinePage(w http.ResponseWriter, r *http.Request) {
	env := readPreferences(r)
	env.IsOfflineCopy = true
	s.writeAppPage(w, r, http.StatusOK, ui.Boot{Env: env})
}

func (s *Site) writeAppPage(w http.ResponseWriter, r *http.Request, status int, boot ui.Boot) {
	boot.Build = s.assets.buildID
	s.writeDocument(w, r, status, documentData{Env: boot.Env, Title: boot.View.Title(boot.Env), Boot: &boot}, ui.New(boot))
}

// RenderLoginPage implements auth.LoginPage.
func (s *Site) RenderLoginPage(w http.ResponseWriter, r *http.Request, form auth.LoginForm) {
	env := readPreferences(r)
	page := &ui.Login{Lang: env.Lang, Next: form.Next, LinkCode: form.LinkCode, IsTokenInvalid: form.Failure == auth.InvalidToken, IsLinkInvalid: form.Failure == auth.InvalidLink}
	s.writeDocument(w, r, form.Status, documentData{Env: env, Title: page.Title()}, page)
}

func (s *Site) serveGraphiQL(w http.ResponseWriter, r *http.Request) {
	if authorizePage(w, r) != nil {
		s.writeDocument(w, r, http.StatusOK, documentData{Env: readPreferences(r), Title: "GraphiQL", IsGraphiQL: true}, nil)
	}
}

var (
	supportedLanguages = []components.Lang{components.English, components.Chinese}
	languageMatcher    = language.NewMatcher([]language.Tag{language.English, language.SimplifiedChinese})
)

// readPreferences returns an Env with the language and theme from the cookies and Accept-Language header of r.
func readPreferences(r *http.Request) components.Env {
	choices := components.Preferences{Theme: readAllowedCookie(r, components.ThemeCookie, "light", "dark"), Lang: readAllowedCookie(r, components.LangCookie, supportedLanguages...)}
	_, languageIndex := language.MatchStrings(languageMatcher, r.Header.Get("Accept-Language"))
	return components.Env{Preferences: choices, Lang: cmp.Or(choices.Lang, supportedLanguages[languageIndex])}
}

// readAllowedCookie returns the value of the cookie name if it is in allowed, and "" otherwise.
func readAllowedCookie[T ~string](r *http.Request, name string, allowed ...T) T {
	if cookie, err := r.Cookie(name); err == nil && slices.Contains(allowed, T(cookie.Value)) {
		return T(cookie.Value)
	}
	return ""
}
