package main

import (
	"bufio"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

// addConfirmFlag adds --yes to a command, and returns a function that asks the user a question unless --yes is set.
// That function returns an error for any answer but yes, and after an interrupt.
func addConfirmFlag(cmd *cobra.Command) func(question string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	return func(question string) error {
		if *yes {
			return nil
		}
		cmd.PrintErr(question, " [y/N] ")
		// A read from standard input cannot be cancelled, so it gets its own goroutine.
		answers := make(chan string, 1)
		go func() {
			answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
			answers <- strings.ToLower(strings.TrimSpace(answer))
		}()
		select {
		case answer := <-answers:
			if answer == "y" || answer == "yes" {
				return nil
			}
		case <-cmd.Context().Done():
		}
		return errors.New("not confirmed, so nothing was changed: answer y, or pass --yes")
	}
}
