// Package style checks the rules of docs/development.md that no linter covers.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// headersWithSideEffects returns the position of each if or switch whose header does more than declare variables.
func headersWithSideEffects(files *token.FileSet, file *ast.File) (positions []string) {
	for node := range ast.Preorder(file) {
		var header ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		case *ast.TypeSwitchStmt:
			header = statement.Init
		}
		assignment, assigns := header.(*ast.AssignStmt)
		if header != nil && (!assigns || assignment.Tok != token.DEFINE) {
			positions = append(positions, files.Position(header.Pos()).String())
		}
	}
	return positions
}

func TestNoHeaderHidesASideEffect(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			assert.Empty(t, headersWithSideEffects(files, file), "move the statement to a line of its own")
		}
		return err
	})
	require.NoError(t, err)
}

func TestWhichHeadersCountAsSideEffects(t *testing.T) {
	for statement, want := range map[string]int{
		"if ok {}":                        0,
		"if err := f(); err != nil {}":    0,
		"if err = f(); err != nil {}":     1,
		"if ok {} else if n++; n > 1 {}":  1,
		"switch delete(m, k); {default:}": 1,
	} {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "example.go", "package p; func _() {"+statement+"}", 0)
		require.NoError(t, err)
		assert.Len(t, headersWithSideEffects(files, file), want, statement)
	}
}
