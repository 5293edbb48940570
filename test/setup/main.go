// Command setup builds or installs the programs that the tests need, outside any test's time limit.
package main

import (
	"context"
	"log"

	"tideway.dev/tideway/test/fleet"
)

func main() {
	if err := fleet.Setup(context.Background()); err != nil {
		log.Fatal(err)
	}
}
