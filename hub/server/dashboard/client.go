package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/internal/phrase"
)

// Client is the command line's way to a dashboard's API.
type Client struct {
	base *url.URL
	http *http.Client
}

// NewClient returns a Client that sends the bearer token of a kubeconfig, and never in the clear beyond this machine.
func NewClient(address, caFile string, hub *rest.Config) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "https" && (base.Scheme != "http" || !access.IsLoopback(base.Hostname())) {
		return nil, errors.New("--dashboard must start with https://, or with http://localhost for a port-forward")
	}
	if hub.BearerToken+hub.BearerTokenFile == "" && hub.ExecProvider == nil {
		return nil, errors.New("your kubeconfig has no token, and the dashboard takes no certificate: set $TIDEWAY_TOKEN, as from kubectl create token")
	} else if hub.Impersonate.UserName != "" {
		return nil, errors.New("your kubeconfig acts as another user, which the dashboard cannot: set $TIDEWAY_TOKEN")
	}
	client, err := rest.HTTPClientFor(&rest.Config{
		Host: address, TLSClientConfig: rest.TLSClientConfig{CAFile: caFile}, Timeout: 2 * requestTimeout,
		BearerToken: hub.BearerToken, BearerTokenFile: hub.BearerTokenFile, ExecProvider: hub.ExecProvider,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the connection to the dashboard: %w", err)
	}
	// The token is added to every request, wherever that goes.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, http: client}, nil
}

func get[T any](ctx context.Context, c *Client, query url.Values, path ...string) (body T, _ error) {
	address := c.base.JoinPath("api/v1").JoinPath(path...)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return body, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return body, fmt.Errorf("cannot reach %s: %s", c.base.Redacted(), phrase.Cause(err))
	}
	defer response.Body.Close()
	var refused apiError
	switch decoder := json.NewDecoder(response.Body); {
	case response.StatusCode == http.StatusOK && decoder.Decode(&body) == nil:
		return body, nil
	case decoder.Decode(&refused) == nil && refused.Message != "":
		return body, errors.New("the dashboard answers: " + phrase.Line(refused.Message))
	default:
		return body, fmt.Errorf("%s answers with status %d, and not as a dashboard does", c.base.Redacted(), response.StatusCode)
	}
}

// History follows the pages of the feed until it has what the query asks for. The query has one pattern.
func (c *Client) History(ctx context.Context, cluster, selector string, q history.Query) (history.Page, error) {
	filter := url.Values{"namespace": q.Namespaces, "kind": {q.Patterns[0].Kind}, "name": {q.Patterns[0].Name}}
	query := url.Values{"cluster": {cluster}, "labelSelector": {selector}, "author": {q.Author}}
	maps.Copy(query, filter)
	for name, t := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339))
		}
	}
	all := history.Page{Items: []history.Entry{}, Warnings: []string{}}
	for {
		query.Set("limit", strconv.Itoa(min(q.Limit-len(all.Items), maxEntries)))
		page, err := get[history.Page](ctx, c, query, "changes")
		if err != nil {
			return all, err
		}
		for _, entry := range page.Items {
			if q.Diffs || len(entry.Changes) < min(entry.ChangeCount, q.MaxChanges) {
				entry.Changes, err = c.changes(ctx, entry, filter, q.Diffs)
				if err != nil {
					return all, err
				}
			}
			entry.Changes = entry.Changes[:min(len(entry.Changes), q.MaxChanges)]
			all.Items = append(all.Items, entry)
		}
		all.Continue, all.Warnings = page.Continue, append(all.Warnings, page.Warnings...)
		query.Set("continue", page.Continue)
		if page.Continue == "" || len(all.Items) >= q.Limit {
			slices.Sort(all.Warnings)
			all.Warnings = slices.Compact(all.Warnings)
			return all, nil
		}
	}
}

func (c *Client) changes(ctx context.Context, entry history.Entry, filter url.Values, diffs bool) (all []history.Change, _ error) {
	query := maps.Clone(filter)
	query.Set("limit", strconv.Itoa(maxDiffs))
	for {
		page, err := get[commitDetail](ctx, c, query, "targets", entry.Target, "commits", entry.Commit)
		for _, change := range page.Changes {
			if !diffs {
				change.Diff, change.Hidden = "", false
			}
			all = append(all, change)
		}
		query.Set("continue", page.Continue)
		if err != nil || page.Continue == "" {
			return all, err
		}
	}
}
