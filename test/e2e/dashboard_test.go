package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/browser"
	"tideway.dev/tideway/test/fleet"
)

// testBrowser wraps a browser with methods that fail the test on an error.
type testBrowser struct {
	*browser.Browser
	t *testing.T
}

func newTestBrowser(t *testing.T, url string) testBrowser {
	t.Helper()
	b, err := browser.Start(fleet.Require(t, "chromium"))
	require.NoError(t, err)
	t.Cleanup(b.Close)
	require.NoError(t, b.Open(url))
	return testBrowser{b, t}
}

func (w testBrowser) see(selector string, texts ...string) {
	w.t.Helper()
	require.NoError(w.t, w.WaitFor(selector, texts...))
}

func (w testBrowser) click(selector, text string) {
	w.t.Helper()
	require.NoError(w.t, w.Click(selector, text))
}

func (w testBrowser) enter(name, keys string) {
	w.t.Helper()
	require.NoError(w.t, w.Type("[name="+name+"]", keys))
}

func (w testBrowser) press(keys string) {
	w.t.Helper()
	require.NoError(w.t, w.Do(chromedp.KeyEvent(keys)))
}

func (w testBrowser) value(expression string) string {
	w.t.Helper()
	value, err := browser.Evaluate[string](w.Browser, "(async () => String(await ("+expression+")))()")
	require.NoError(w.t, err)
	return value
}

func TestTheDashboardShowsAClusterGoDownAndWhatHasChanged(t *testing.T) {
	f := fleet.For(t)
	const markup = `<img id=injected src=x onerror=window.injected=1><script>window.injected = 1</script>`
	prices, other := f.ConfigMap("prices", "one"), f.OtherSpoke()
	other.Namespace(f.Name, nil)
	other.Create(f.ConfigMap("prices", "one"), f.ConfigMap("only-west", "one"))
	f.Spoke.Create(prices)
	m := f.NewMirror("configmaps")
	m.Cluster.Labels = map[string]string{"env": "prod"}
	west := addWest(f, m.Start(), other).Cluster.Name
	tenant := tenantOf(t, f)

	w := newTestBrowser(t, tenant.url)
	w.enter("token", "wrong\r")
	w.see(".sign-in", "does not accept this token")
	w.value(`document.querySelector("[name=token]").value = "` + tenant.token + `"`)
	w.click("button", "Sign in with the token")
	w.see(".verdict", "All 2 clusters are recorded")
	w.see(".row", f.Name, west, "v1.36", "env=prod")
	w.value("window.firstLoad = true")

	// The key "/" focuses the search field. The driver types the slash even though the page has handled the key, so a backspace
	// follows.
	w.press("/\benv=prod")
	w.see("[role=search]", "1 of 2 clusters")
	require.Equal(t, "?q=env%3Dprod", w.value("location.search"))
	w.click(".bar nav a", "Fleet")
	w.enter("group", "e")
	w.see(".group", "env=prod", "Without env")

	f.Link.Cut()
	w.see(".verdict", "1 of 2 clusters is not being recorded")
	w.see(".row.Failing", f.Name, "Failing", "ClusterUnreachable")
	w.click(".row.Failing .name", "")
	w.see(".step.Failing", "Cluster")
	w.see(".finding", "Cause", "Fix", "network")
	f.Link.Restore()
	w.see(".heading .badge", "Healthy")
	w.see(".path:not(:has(.step:not(.Healthy)))")

	w.click(".bar nav a", "Changes")
	w.see(".entry", "only-west")
	w.click(".entry .actor", "unknown")
	w.see(".filters:has([name=actor] [value=unknown]:checked)")
	w.click(".bar nav a", "Changes")
	w.see(".filters:has([name=actor] [value='']:checked)")
	setValue(f.Spoke, prices, markup)
	w.click("summary", "Updated")
	w.see(".removed", "value: one")
	w.see(".added", markup)
	w.click(".entry:first-child .sha", "")
	w.see(".message", "UPDATE configmaps")
	w.see(".added", markup)

	w.click("a", "Across the fleet")
	w.see(".verdict", "has 2 versions")
	w.see(".card", "Different on 1 cluster", west, markup)
	w.click("a", "Two clusters")
	w.enter("left", f.Name)
	w.enter("right", west+"\r")
	w.see(".difference summary", "Differs", "Only on "+west)
	w.see(".split .removed", markup)
	w.see(".split .added", "value: one")

	require.Equal(t, "true,,", w.value(`[window.firstLoad, window.injected, document.cookie]`), "no reload, no markup that ran, no cookie for scripts")
	require.Empty(t, w.Problems())
	require.NoError(t, w.Do(chromedp.Reload()))
	w.see(".split .removed", markup)
	require.Equal(t, "TypeError", w.value(`(() => { try { document.body.innerHTML = "<b>" } catch (e) { return e.name } })()`))

	w.click("#sign-out", "")
	w.see(".sign-in")
	require.Equal(t, "401", w.value(`fetch("/api/v1/clusters").then((r) => r.status)`))
	require.NoError(t, w.Open(tenant.url+"/targets/"+f.Name+"/west#token="+tenant.token))
	w.see(".rules", "WatchRule west")
	w.see(".chart", "2 changes")
	require.Empty(t, w.value("location.hash"))

	other.Create(databaseSettings(f))
	w.see(".objects", "Withheld", "settings")
	require.NoError(t, w.Open(tenant.url+"/targets/"+f.Name+"/"+m.Target.Name))
	w.see(".objects", "Gaps")
}

func TestASingleSignOnAndTheFeedOutliveTheHub(t *testing.T) {
	f := fleet.Alone(t)
	gitea, address := fleet.NewGitea(t), f.FreeAddress()
	issuer := strings.TrimSuffix(gitea.HTTPURL, "/bot/fleet.git")
	// Gitea refuses a public client that does not use PKCE.
	client := decode[map[string]any](t, gitea.Call(http.MethodPost, "/user/applications/oauth2",
		`{"name": "Tideway", "confidential_client": false, "redirect_uris": ["http://`+address+`/auth/callback"]}`))["client_id"]
	f.Upgrade(fmt.Sprintf("dashboard: {url: 'http://%s', oidc: {issuerURL: %q, clientID: %q}}", address, issuer, client))
	for _, role := range []string{"tideway-view", "tideway-content"} {
		f.Hub.MustKubectl("-n", f.Name, "create", "rolebinding", role, "--clusterrole", role, "--user", "oidc:bot@example.com")
	}
	f.Start("--dashboard-bind-address=" + address)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	m := f.NewMirror("configmaps")
	m.Git.Spec.URL, m.Credentials.Data = gitea.HTTPURL, map[string][]byte{"username": []byte("bot"), "password": []byte(gitea.Password)}
	m.Start()

	w := newTestBrowser(t, "http://"+address+"/auth/callback?state=another&code=stolen")
	w.see(".sign-in", "begun in another browser")
	require.NoError(t, w.Open("http://"+address+"/changes?kind=cm"))
	w.click("a", "single sign-on")
	w.enter("user_name", "bot")
	w.enter("password", gitea.Password+"\r")
	w.click("#authorize-app", "")
	w.see("#user", "oidc:bot@example.com")
	w.see(".entry", "prices")
	require.Equal(t, "?kind=cm", w.value("location.search"))

	f.Operator.Kill()
	w.see("#stale", "This is not live")
	w.see("#pulse", "Stale")
	f.Start("--dashboard-bind-address="+address, "--data-dir="+t.TempDir())
	w.see("#pulse", "Live")
	require.NoError(t, w.Do(chromedp.Reload()))
	w.see(".entry", "prices")
	require.NoError(t, w.Open(w.value(`document.querySelector(".entry [target]").href`)))
	w.see("body", "east/"+f.Name+"/configmaps/prices.yaml")
}
