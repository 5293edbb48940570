package apidiscovery

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// answers is a transport that has a JSON document for each path. Other paths are not found.
type answers map[string]string

// These stand in the place of a document.
const (
	unavailable = "unavailable"
	silent      = "silent"
)

func (a answers) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	document := a[request.URL.Path]
	switch document {
	case "":
		response.WriteHeader(http.StatusNotFound)
	case unavailable:
		response.WriteHeader(http.StatusServiceUnavailable)
	case silent:
		<-request.Context().Done()
		return nil, request.Context().Err()
	default:
		response.Header().Set("Content-Type", "application/json")
		response.Body.WriteString(document)
	}
	return response.Result(), nil
}

func discovererOf(a answers) *Discoverer {
	return New(&rest.Config{Host: "http://cluster.invalid"}, a, time.Minute)
}

const (
	widgets = `{"groupVersion": "example.com/v1", "resources": [{"name": "widgets", "kind": "Widget"}]}`
	group   = `{"name": "example.com", "preferredVersion": {"groupVersion": "example.com/v1", "version": "v1"}, "versions": [
		{"groupVersion": "example.com/v2", "version": "v2"}, {"groupVersion": "example.com/v1", "version": "v1"}]}`
)

func TestOnlyNotFoundMeansAbsent(t *testing.T) {
	for why, c := range map[string]struct {
		resources, group string
		kinds            int
		versions         []string
		cancelAfter      time.Duration
		fails            bool
		takes            time.Duration
	}{
		"a served API, preferred version first": {resources: widgets, group: group, kinds: 1, versions: []string{"v1", "v2"}},
		"an API that is not served":             {},
		"an API that is down":                   {resources: unavailable, group: unavailable, fails: true},
		"a silent server meets the timeout":     {resources: silent, group: silent, fails: true, takes: 2 * time.Minute},
		"a call ends with its context":          {resources: silent, group: silent, cancelAfter: time.Second, fails: true, takes: time.Second},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(c.cancelAfter, time.Hour))
				defer cancel()
				start := time.Now()
				d := discovererOf(answers{"/apis/example.com/v1": c.resources, "/apis/example.com": c.group})
				resources, err := d.Resources(ctx, schema.GroupVersion{Group: "example.com", Version: "v1"})
				require.Equal(t, c.fails, err != nil, err)
				require.Len(t, resources, c.kinds)
				versions, err := d.Versions(ctx, "example.com")
				require.Equal(t, c.fails, err != nil, err)
				require.Equal(t, c.versions, versions)
				require.Equal(t, c.takes, time.Since(start))
			})
		})
	}
}

func TestAllFailsIfAnyGroupVersionIsUnknown(t *testing.T) {
	withV2 := func(v2 string) answers {
		return answers{"/apis": `{"groups": [` + group + `]}`, "/apis/example.com/v1": widgets, "/apis/example.com/v2": v2}
	}
	for why, c := range map[string]struct {
		answers answers
		want    []string
	}{
		"a version that has just been removed is empty": {answers: withV2(""), want: []string{"example.com/v1: 1", "example.com/v2: 0"}},
		"a version that is down":                        {answers: withV2(unavailable)},
	} {
		all, err := discovererOf(c.answers).All(t.Context())
		require.Equal(t, c.want == nil, err != nil, "%s: %v", why, err)
		var found []string
		for _, version := range all {
			found = append(found, fmt.Sprintf("%s: %d", version.GroupVersion, len(version.Resources)))
		}
		require.Equal(t, c.want, found, why)
	}
}
