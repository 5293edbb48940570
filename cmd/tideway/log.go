package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// silenceLog discards the log of the Kubernetes libraries, which would clutter the output of a command that a person runs.
func silenceLog() {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
}

// setUpLog sends the log of Tideway and the Kubernetes libraries to standard error, as JSON. levelName is the value of --log-level.
func setUpLog(levelName string) (logr.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(levelName)); err != nil {
		return logr.Logger{}, fmt.Errorf("--log-level is %q: use debug, info or error", levelName)
	}
	// Stop at logr's V(1). At a higher verbosity client-go would log request bodies, including Secrets.
	level = max(level, slog.LevelInfo-1)
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	return logger, nil
}
