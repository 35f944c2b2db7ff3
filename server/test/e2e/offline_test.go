package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"

	"squadwatch/server/test/harness"
)

func awaitOfflineCopy(b *harness.Browser, path, text string) {
	b.AwaitExpression(`navigator.serviceWorker.controller && caches.match(` + harness.QuoteJS(path) + `).then(copy => copy?.text()).then(copy => copy?.includes(` + harness.QuoteJS(text) + `))`)
}

func TestRunsOpenedBeforeAreReadableOfflineByTheirOwnerOnly(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	id, unopened := n.OpenRun("Quarterly plan"), n.RunPath(n.OpenRun("Never opened"))
	n.Append(id, newOutputEvent("searcher", "a", "Found three rules", true), newOutputEvent("writer", "a", "Drafted", true))
	path, other := n.RunPath(id), n.NewToken("READ", "other", "")

	b := n.OpenBrowser(path)
	awaitOfflineCopy(b, path, "Drafted")
	if problems := callDevTools(b, page.GetInstallabilityErrors, cdp.Empty{}).InstallabilityErrors; len(problems) > 0 {
		t.Errorf("the app cannot be installed: %+v", problems[0])
	}
	n.Append(id, newOutputEvent("writer", "b", "Written while open", true))
	n.FinishRun(id)
	awaitOfflineCopy(b, path, "Written while open")

	n.Stop()
	openAppPage(b, unopened)
	b.AwaitText("h1", "Offline")
	b.AwaitText("td", "Quarterly plan")
	b.CheckAccessibility()
	b.Click("td a")
	b.AwaitExpression(appReadyExpression + ` && document.querySelector(".banner")`)
	openAppPage(b, path+"/searcher")
	b.AwaitText(".banner", "This is a copy saved on this device")
	b.Click("details[data-item-key] summary")
	b.AwaitText("details[data-item-key][open]", "Found three rules")

	n.Restart()
	b.AwaitExpression(appReadyExpression + ` && !document.querySelector(".banner")`)
	nothingIsKept := func() {
		t.Helper()
		b.AwaitExpression(`caches.match(` + harness.QuoteJS(path) + `).then(copy => !copy)`)
	}
	// Another login begins without the first having logged out.
	replaceLogin(b, other.PairingPath)
	nothingIsKept()

	openAppPage(b, n.LoginLink)
	openAppPage(b, path)
	awaitOfflineCopy(b, path, "Drafted")
	openAppPage(b, "/settings")
	b.Click("[action='/logout'] button")
	b.AwaitText("h1", "Log in")
	nothingIsKept()
}

func TestServiceWorkerPrunesDeletedRunsAndRetriesLogout(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Deleted")
	n.Append(id, newOutputEvent("writer", "a", "Drafted", true))
	n.FinishRun(id)
	path := n.RunPath(id)
	b := n.OpenBrowser(path)
	awaitOfflineCopy(b, path, "Drafted")
	openAppPage(b, "/settings")
	n.Do(`mutation($id: ID!) { deleteRun(runId: $id) }`, harness.Variables{"id": id})
	openAppPage(b, "/settings")
	b.AwaitExpression(`caches.match(` + harness.QuoteJS(path) + `).then(copy => !copy)`)

	n.Stop()
	b.Click("[action='/logout'] button")
	b.AwaitText("h1", "Offline")
	n.Restart()
	b.AwaitText("h1", "Log in")
	b.AwaitExpression(`fetch("/metrics").then(response => response.status === 401)`)
}

func TestTheAppUpdatesItselfAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "darwin" {
		t.Skip("macOS does not run a binary that has been edited")
	}
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Kept")
	n.Append(id, newOutputEvent("writer", "a", "Drafted", true))
	path := n.RunPath(id)
	b := n.OpenBrowser(path)
	awaitOfflineCopy(b, path, "Drafted")
	openAppPage(b, "/")
	b.Type(composerSelector, "unsent")

	// The next version differs from this one in a colour.
	serve := n.NewCommand("serve", "--addr", strings.TrimPrefix(n.URL, "http://"), "--data-dir", n.Options.DataDir, "--database-url", n.Options.DatabaseURL)
	binary, err := os.ReadFile(serve.Path)
	if err != nil {
		t.Fatal(err)
	}
	serve.Path, serve.Env = filepath.Join(t.TempDir(), "squadwatch"), append(serve.Env, "SQUADWATCH_TOKEN="+n.Token)
	if err := os.WriteFile(serve.Path, bytes.Replace(binary, []byte("--on-accent: #ffffff"), []byte("--on-accent: #fffffe"), 1), 0o755); err != nil {
		t.Fatal(err)
	}
	n.Stop()
	b.AwaitText(".connection", "reconnecting")
	upgraded := harness.StartProcess(t, serve)
	b.AwaitExpression(appReadyExpression + ` && getComputedStyle(document.body).getPropertyValue("--on-accent") === "#fffffe"`)
	b.AwaitExpression(`document.querySelector("textarea").value === "unsent"`)

	// A copy that the old version saved opens in the new one.
	b.AwaitExpression(`caches.keys().then(names => names.filter(name => name !== "runs").join() === "static-" + JSON.parse(boot.textContent).build)`)
	upgraded.Signal(os.Kill)
	upgraded.Wait()
	openAppPage(b, path)
	b.AwaitText("main", "Kept")
}
