package rollout

import "tideway.dev/tideway/hub/delivery"

type Health = delivery.Health

const (
	Ready       = delivery.Ready
	Progressing = delivery.Progressing
	Failing     = delivery.Failing
	Stalled     = delivery.Stalled
)

var InProgress, SetParentHealth = delivery.InProgress, delivery.SetParentHealth
