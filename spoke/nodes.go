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

// NodeSummary counts a cluster's nodes. It is zero if they may not be listed.
type NodeSummary struct {
	Known        bool
	Ready, Total int
}

// countNodes asks for kubectl's table, which is a small part of what the nodes themselves would be.
// A failure keeps the last count, unless it is for lack of the right.
func (c *Cluster) countNodes(conn *connection) {
	ctx, cancel := context.WithTimeout(conn.ctx, probeTimeout)
	defer cancel()
	count := NodeSummary{Known: true}
	for next, more := "", true; more; more = next != "" {
		var table metav1.Table
		body, err := conn.get("/api/v1/nodes").SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
			Param("includeObject", string(metav1.IncludeNone)).Param("limit", strconv.Itoa(pageSize)).Param("continue", next).DoRaw(ctx)
		if apierrors.IsForbidden(err) {
			count = NodeSummary{}
			break
		}
		if err != nil || json.Unmarshal(body, &table) != nil {
			return
		}
		column := slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return c.Name == "Status" })
		for _, row := range table.Rows {
			count.Total++
			if column >= 0 && column < len(row.Cells) {
				if status, _ := row.Cells[column].(string); strings.HasPrefix(status, "Ready") {
					count.Ready++
				}
			}
		}
		next = table.Continue
	}
	c.update(conn, func(s *State) { s.Nodes = count })
}
