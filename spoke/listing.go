package spoke

// IsListing reports whether any of the cluster's streams still waits for its list or its watch. A blocked stream does not count.
func (c *Cluster) IsListing() bool { return c.countStreams()["replaying"] > 0 }
