package spoke

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeSummary counts a cluster's nodes.
type NodeSummary struct {
	// Known is false before the first count, and if the credentials may not list nodes.
	Known        bool
	Ready, Total int
}

// countNodes updates the node counts in the cluster's state. It requests the table that kubectl get prints, which is far
// smaller than the Node objects. If listing nodes is forbidden, the counts become unknown. Any other failure keeps them.
func (c *Cluster) countNodes(conn *connection) {
	ctx, cancel := context.WithTimeout(conn.ctx, probeTimeout)
	defer cancel()
	nodes := NodeSummary{Known: true}
	continueToken := ""
	for {
		body, err := conn.get("/api/v1/nodes").
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
			Param("includeObject", string(metav1.IncludeNone)).
			Param("limit", strconv.Itoa(pageSize)).
			Param("continue", continueToken).
			DoRaw(ctx)
		if apierrors.IsForbidden(err) {
			nodes = NodeSummary{}
			break
		}
		if err != nil {
			return
		}
		var table metav1.Table
		if err := json.Unmarshal(body, &table); err != nil {
			return
		}
		nodes.Total += len(table.Rows)
		nodes.Ready += countReadyRows(&table)
		continueToken = table.Continue
		if continueToken == "" {
			break
		}
	}
	c.updateState(conn, func(s *ClusterState) { s.Nodes = nodes })
}

// countReadyRows counts the rows of a table of nodes whose status is "Ready" or "Ready,SchedulingDisabled".
func countReadyRows(table *metav1.Table) int {
	column := slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return c.Name == "Status" })
	ready := 0
	for _, row := range table.Rows {
		if column < 0 || column >= len(row.Cells) {
			continue
		}
		if status, _ := row.Cells[column].(string); strings.HasPrefix(status, "Ready") {
			ready++
		}
	}
	return ready
}
