package checks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/pki"
)

const (
	queryTimeout = 20 * time.Second
	maxAnswer    = 1 << 20
)

var (
	errZero   = errors.New("the query has returned a sample that is zero")
	errNoData = errors.New("the query has returned no data")
	errNaN    = errors.New("the query has returned a sample that is not a number")
)

// rangeSelector matches the duration of a range or a subquery, as in [5m] or [1h:1m].
var rangeSelector = regexp.MustCompile(`\[\s*(\w+)\s*[:\]]`)

// longestRange returns how far the longest range of a query looks back.
func longestRange(query string) (longest time.Duration) {
	for _, match := range rangeSelector.FindAllStringSubmatch(query, -1) {
		// What is no duration, such as a class of characters in a label's pattern, counts as zero.
		duration, _ := model.ParseDuration(match[1])
		longest = max(longest, time.Duration(duration))
	}
	return longest
}

// prometheus runs queries with the Secrets of one namespace.
type prometheus struct {
	secrets   client.Reader
	namespace string
}

// query runs a query once, and returns nil if it has passed.
func (p prometheus) query(ctx context.Context, query v1alpha1.PrometheusQuery) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	transport, err := p.newTransport(ctx, query)
	if err != nil {
		return err
	}
	defer transport.base.CloseIdleConnections()
	// A redirect could lead the credentials to another host.
	refuseRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	server, err := api.NewClient(api.Config{Address: query.URL, Client: &http.Client{Transport: transport, CheckRedirect: refuseRedirect}})
	if err != nil {
		return errors.New("the check's URL is not valid")
	}
	answer, _, err := promv1.NewAPI(server).Query(ctx, query.Query, time.Time{})
	if err != nil {
		return explain(err, transport.status)
	}
	return judge(answer)
}

// judge returns nil if an answer has samples, and all of them are numbers other than zero.
func judge(answer model.Value) error {
	var samples []float64
	switch answer := answer.(type) {
	case *model.Scalar:
		samples = append(samples, float64(answer.Value))
	case model.Vector:
		for _, sample := range answer {
			samples = append(samples, float64(sample.Value))
		}
	case model.Matrix:
		for _, series := range answer {
			for _, sample := range series.Values {
				samples = append(samples, float64(sample.Value))
			}
		}
	}
	switch {
	case len(samples) == 0:
		return errNoData
	case slices.Contains(samples, 0):
		return errZero
	case slices.ContainsFunc(samples, math.IsNaN):
		return errNaN
	default:
		return nil
	}
}

// explain describes a failed request without quoting the answer. status is the answer's HTTP status, or 0 if there was none.
func explain(err error, status int) error {
	if refusal, ok := errors.AsType[*promv1.Error](err); ok && (refusal.Type == promv1.ErrBadData || refusal.Type == promv1.ErrExec) {
		return fmt.Errorf("the server has refused the query: %s", refusal.Msg)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Errorf("the answer is larger than %d MiB", maxAnswer>>20)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the server's certificate is not trusted: %s", phrase.Cause(certificate.Err))
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return fmt.Errorf("cannot reach the server: %s", phrase.Cause(network.Err))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the server has not answered within %s", queryTimeout)
	case status >= http.StatusMultipleChoices:
		return fmt.Errorf("the server has answered with status %d", status)
	default:
		return errors.New("the server has not answered as Prometheus does")
	}
}

// queryTransport serves one query. It signs the requests in, and limits the size of the answers.
type queryTransport struct {
	base   *http.Transport
	secret corev1.Secret
	// status is the HTTP status of the last answer.
	status int
}

func (p prometheus) newTransport(ctx context.Context, query v1alpha1.PrometheusQuery) (*queryTransport, error) {
	t := &queryTransport{base: http.DefaultTransport.(*http.Transport).Clone()}
	if query.SecretRef == nil {
		return t, nil
	}
	name := client.ObjectKey{Namespace: p.namespace, Name: string(query.SecretRef.Name)}
	if err := p.secrets.Get(ctx, name, &t.secret); err != nil {
		return nil, fmt.Errorf("cannot read Secret %s: %s", name, phrase.Cause(err))
	}
	if err := sourceref.RequireHost(&t.secret, query.URL); err != nil {
		return nil, err
	}
	if ca, found := t.secret.Data["ca.crt"]; found {
		roots := pki.SystemRoots()
		added := pki.AddRoots(roots, ca)
		if !added {
			return nil, fmt.Errorf("ca.crt in Secret %s holds no certificate in PEM", name)
		}
		t.base.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	}
	return t, nil
}

// RoundTrip implements http.RoundTripper.
func (t *queryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// A value that was read from a file usually ends in a newline.
	value := func(key string) string { return strings.TrimRight(string(t.secret.Data[key]), "\r\n") }
	request = request.Clone(request.Context())
	if token := value("token"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	} else if user := value("username"); user != "" {
		request.SetBasicAuth(user, value("password"))
	}
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	t.status = response.StatusCode
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	return response, nil
}
