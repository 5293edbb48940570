package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/dashboard/access"
)

func paramsOf(query string) *requestParams {
	return newParams(&http.Request{URL: &url.URL{RawQuery: query}})
}

func TestAMistakeInTheQueryIsABadRequest(t *testing.T) {
	for name, c := range map[string]struct {
		query string
		valid bool
	}{
		"every parameter is right":                     {"left=a&limit=10&since=1h&labelSelector=env%3Dprod", true},
		"an empty value counts as not given":           {"left=a&left=&limit=", true},
		"a required parameter is missing":              {"", false},
		"a single parameter is repeated":               {"left=a&left=b", false},
		"a misspelt filter must not select everything": {"left=a&nmespace=b", false},
		"the limit is too low":                         {"left=a&limit=0", false},
		"the limit is too high":                        {"left=a&limit=11", false},
		"the time is neither a date nor an age":        {"left=a&since=yesterday", false},
		"the selector does not parse":                  {"left=a&labelSelector=a+in+(", false},
		"the token is not base64":                      {"left=a&continue=x", false},
		"the query is not URL-encoded":                 {"left=a&%zz", false},
	} {
		t.Run(name, func(t *testing.T) {
			p := paramsOf(c.query)
			p.required("left")
			p.time("since")
			p.selector()
			p.pageRequest(5, 10)
			if c.valid {
				require.NoError(t, p.validate())
			} else {
				require.Equal(t, http.StatusBadRequest, toAPIError(t.Context(), p.validate()).Status)
			}
		})
	}
}

func TestTheNextPageNeitherRepeatsNorSkips(t *testing.T) {
	itself := func(item string) string { return item }
	first := paginate([]string{"b", "c", "d", "e"}, pageRequest{limit: 2}, itself)
	require.Equal(t, []string{"b", "c"}, first.Items)
	next := paramsOf("continue="+first.Continue).pageRequest(2, 2)
	for name, c := range map[string]struct{ items, want []string }{
		"nothing has changed":                                    {[]string{"b", "c", "d", "e"}, []string{"d", "e"}},
		"an earlier item was added":                              {[]string{"a", "b", "c", "d", "e"}, []string{"d", "e"}},
		"the first page was removed":                             {[]string{"d", "e"}, []string{"d", "e"}},
		"the rest was removed, which leaves a list and not null": {[]string{"b", "c"}, []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, resultPage[string]{Items: c.want}, paginate(c.items, next, itself))
		})
	}
}

func TestErrorsGetTheirStatus(t *testing.T) {
	for want, err := range map[int]error{
		http.StatusNotFound:           notFound("cluster", "east"),
		http.StatusUnauthorized:       access.ErrUnauthenticated,
		http.StatusBadRequest:         history.ErrBadContinue,
		http.StatusGatewayTimeout:     context.DeadlineExceeded,
		http.StatusServiceUnavailable: errors.New("internal detail"),
	} {
		failure := toAPIError(t.Context(), fmt.Errorf("wrapped: %w", err))
		require.Equal(t, want, failure.Status)
		require.NotContains(t, failure.Message, "internal detail")
	}
}
