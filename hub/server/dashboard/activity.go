package dashboard

import (
	"context"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/history"
)

const (
	// activityBuckets is the number of bars in the activity chart.
	activityBuckets = 48
	// activityPage is how many entries of the feed are in memory at once while they are counted.
	activityPage = 5000
	// activityTimeout is how long after its start a request still begins to count another page.
	activityTimeout = 15 * time.Second
)

// activityChart counts the changes in each of a series of equal time spans.
type activityChart struct {
	Buckets       []activityBucket `json:"buckets"`
	BucketSeconds float64          `json:"bucketSeconds"`
	Warnings      []string         `json:"warnings"`
	// Indexing is as in history.Page.
	Indexing bool `json:"indexing,omitempty"`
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
	set, err := v.fetchBranches(ctx, filter)
	if err != nil {
		return activityChart{}, err
	}
	buckets := newBuckets(start, width)
	var all history.Page
	for isFirst := true; isFirst || all.Continue != "" && time.Since(v.Now) < activityTimeout; isFirst = false {
		page, err := set.search(ctx, history.Query{Since: start, Limit: activityPage, Continue: all.Continue})
		if err != nil {
			return activityChart{}, err
		}
		countChanges(buckets, width, page.Items)
		page.Items = nil
		all.Append(page)
	}
	chart := activityChart{
		Buckets: buckets, BucketSeconds: width.Seconds(), Warnings: all.ReadFailures(), Indexing: all.Indexing, Gaps: all.Gaps,
	}
	if all.Continue != "" {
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

func newBuckets(start time.Time, width time.Duration) []activityBucket {
	buckets := make([]activityBucket, activityBuckets)
	for i := range buckets {
		buckets[i].Start = start.Add(width * time.Duration(i))
	}
	return buckets
}

// countChanges counts each change in the bucket of its time. A change outside the chart counts in the nearest bucket.
func countChanges(buckets []activityBucket, width time.Duration, entries []history.Entry) {
	start := buckets[0].Start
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
}
