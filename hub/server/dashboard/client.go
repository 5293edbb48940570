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

// Client calls a dashboard's API for the command line.
type Client struct {
	base *url.URL
	http *http.Client
}

// NewClient returns a Client that authenticates with the bearer token of the hub's kubeconfig.
// To keep the token secret, it accepts plain HTTP only for a loopback address.
func NewClient(address, caFile string, hub *rest.Config) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || !access.IsConfidential(base) {
		return nil, errors.New("--dashboard must start with https://, or with http://localhost for a port-forward")
	}
	if hub.BearerToken == "" && hub.BearerTokenFile == "" && hub.ExecProvider == nil {
		return nil, errors.New("your kubeconfig has no token, and the dashboard takes no certificate: " +
			"set $TIDEWAY_TOKEN, as from kubectl create token")
	}
	if hub.Impersonate.UserName != "" {
		return nil, errors.New("your kubeconfig acts as another user, which the dashboard cannot: set $TIDEWAY_TOKEN")
	}
	client, err := rest.HTTPClientFor(&rest.Config{
		Host: address, TLSClientConfig: rest.TLSClientConfig{CAFile: caFile}, Timeout: 2 * requestTimeout,
		BearerToken: hub.BearerToken, BearerTokenFile: hub.BearerTokenFile, ExecProvider: hub.ExecProvider,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the connection to the dashboard: %w", err)
	}
	// Redirects are not followed, because the transport adds the token to every request, whatever its host.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, http: client}, nil
}

// get requests a path below /api/v1, and decodes the JSON response.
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
	decoder := json.NewDecoder(response.Body)
	if response.StatusCode == http.StatusOK {
		if err := decoder.Decode(&body); err == nil {
			return body, nil
		}
	}
	var failure apiError
	if err := decoder.Decode(&failure); err == nil && failure.Message != "" {
		return body, errors.New("the dashboard answers: " + phrase.Line(failure.Message))
	}
	return body, fmt.Errorf("%s answers with status %d, and not as a dashboard does", c.base.Redacted(), response.StatusCode)
}

// History requests pages of the change feed until it has q.Limit entries or the feed ends. q must have exactly one pattern.
func (c *Client) History(ctx context.Context, cluster, selector string, q history.Query) (history.Page, error) {
	filter := url.Values{"namespace": q.Namespaces, "kind": {q.Patterns[0].Kind}, "name": {q.Patterns[0].Name}}
	query := url.Values{"cluster": {cluster}, "labelSelector": {selector}, "author": {q.Author}, "actor": {string(q.Actor)}}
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
		for i := range page.Items {
			entry := &page.Items[i]
			// An entry of the feed has no diffs, and lists only the first few changes.
			if q.Diffs || len(entry.Changes) < min(entry.ChangeCount, q.MaxChanges) {
				changes, err := c.changes(ctx, *entry, filter, q.Diffs)
				if err != nil {
					return all, err
				}
				entry.Changes = slices.DeleteFunc(changes, func(change history.ObjectChange) bool { return !q.Covers(change) })
			}
			entry.Changes = entry.Changes[:min(len(entry.Changes), q.MaxChanges)]
		}
		all.Append(page)
		query.Set("continue", page.Continue)
		if page.Continue == "" || len(all.Items) >= q.Limit {
			return all, nil
		}
	}
}

// changes requests all changes of an entry's commit that match the filter. It drops their diffs unless diffs is true.
func (c *Client) changes(ctx context.Context, entry history.Entry, filter url.Values, diffs bool) (all []history.ObjectChange, _ error) {
	query := maps.Clone(filter)
	query.Set("limit", strconv.Itoa(maxDiffs))
	for {
		page, err := get[commitDetail](ctx, c, query, "targets", entry.Target, "commits", entry.Commit)
		for _, change := range page.Changes {
			if !diffs {
				change.Diff = ""
				change.Hidden = false
			}
			all = append(all, change)
		}
		query.Set("continue", page.Continue)
		if err != nil || page.Continue == "" {
			return all, err
		}
	}
}
