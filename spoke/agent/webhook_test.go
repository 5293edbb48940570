package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/internal/admissionapi"
)

func TestTheWebhookAnswersWithoutTheHubAndOnlyWithItsToken(t *testing.T) {
	const review = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"request": {"uid": "r", "operation": "CREATE", "userInfo": {"username": "alice"}, "object": {"metadata": {"uid": "u"}}}}`
	queue := newReviewQueue()
	post := func(token string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, admissionapi.Path+"east/"+token, strings.NewReader(review))
		webhookHandler("right", queue).ServeHTTP(response, request)
		return response
	}
	require.Equal(t, http.StatusUnauthorized, post("wrong").Code)
	require.Empty(t, queue.reviews)
	require.Contains(t, post("right").Body.String(), `"uid":"r","allowed":true`)
	require.Len(t, queue.reviews, 1)
}

func TestAFullQueueDropsTheOldestReviewsAndSaysSo(t *testing.T) {
	queue := newReviewQueue()
	for i := range maxQueuedReviews + 1 {
		queue.add(admissionapi.Batch{Reviews: []admissionapi.Review{{Name: fmt.Sprint(i)}}})
	}
	first, _ := queue.take(t.Context())
	require.True(t, first.Lost)
	require.Equal(t, "1", first.Reviews[0].Name)
	second, _ := queue.take(t.Context())
	require.False(t, second.Lost)
	require.Equal(t, fmt.Sprint(1+admissionapi.MaxBatch), second.Reviews[0].Name)
}
