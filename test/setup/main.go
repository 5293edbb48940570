// Command setup builds or installs the programs that the tests need, outside any test's time limit. Given the name of a program
// that comes from a package, such as helm, it installs only that program and prints its path.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"tideway.dev/tideway/test/fleet"
)

func main() {
	if len(os.Args) > 1 {
		path, err := fleet.Install(context.Background(), os.Args[1])
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(path)
		return
	}
	if err := fleet.Setup(context.Background()); err != nil {
		log.Fatal(err)
	}
}
