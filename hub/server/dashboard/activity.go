package dashboard

import (
	"context"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/history"
)

// activityBuckets is the number of bars in the activity chart.
const activityBuckets = 48

// activityChart counts the changes in each of a series of equal time spans.
type activityChart struct {
	Buckets       []activityBucket `json:"buckets"`
	BucketSeconds float64          `json:"bucketSeconds"`
	Warnings      []string         `json:"warnings"`
	// Gaps are the times in the chart at which a cluster was not seen.
	Gaps []history.Gap `json:"gaps,omitempty"`
}

type activityBucket struct {
	Start   time.Time `json:"start"`
	Changes int       `json:"changes"`
	// DelaySeconds is the longest delay among the bucket's commits. A delay runs from the hub seeing a commit's last change to the commit.
	DelaySeconds float64 `json:"delaySeconds"`
}

// getActivity returns the activity chart of the selected targets, by default for the last 24 hours.
func getActivity(ctx context.Context, v *userView, p *requestParams) (activityChart, error) {
	filter := p.targetFilter()
	since := p.time("since")
	if since.IsZero() {
		since = v.Now.Add(-24 * time.Hour)
	} else if !since.Before(v.Now.Add(-time.Minute)) {
		p.fail("since must be more than a minute ago")
	}
	if err := p.validate(); err != nil {
		return activityChart{}, err
	}
	start, width := bucketBounds(since, v.Now)
	page, err := v.searchHistory(ctx, filter, history.Query{Since: start, Limit: maxCommits})
	if err != nil {
		return activityChart{}, err
	}
	chart := activityChart{
		Buckets: fillBuckets(start, width, page.Items), BucketSeconds: width.Seconds(), Warnings: page.ReadFailures(), Gaps: page.Gaps,
	}
	if page.Continue != "" {
		chart.Warnings = append(chart.Warnings, "the earlier part of the chart has not been counted")
	}
	return chart, nil
}

// bucketBounds returns the start of the first bucket, and the width of each. The last bucket contains now.
// Buckets start at multiples of their width, so that their bounds stay the same from one request to the next.
func bucketBounds(since, now time.Time) (start time.Time, width time.Duration) {
	width = (now.Sub(since) / activityBuckets).Round(time.Second)
	return now.UTC().Truncate(width).Add(-width * (activityBuckets - 1)), width
}

// fillBuckets counts each change in the bucket of its time. A change outside the chart counts in the nearest bucket.
func fillBuckets(start time.Time, width time.Duration, entries []history.Entry) []activityBucket {
	buckets := make([]activityBucket, activityBuckets)
	for i := range buckets {
		buckets[i].Start = start.Add(width * time.Duration(i))
	}
	bucketOf := func(t time.Time) *activityBucket { return &buckets[min(max(t.Sub(start)/width, 0), activityBuckets-1)] }
	for _, entry := range entries {
		for at, count := range entry.CountByTime {
			bucketOf(at).Changes += count
		}
		// A commit without an origin was not made by the hub, and a sampled commit waits on purpose.
		if entry.Origin != "" && entry.Origin != commitmsg.OriginSampled {
			bucket := bucketOf(entry.Seen)
			bucket.DelaySeconds = max(bucket.DelaySeconds, entry.Time.Sub(entry.Seen).Seconds())
		}
	}
	return buckets
}
