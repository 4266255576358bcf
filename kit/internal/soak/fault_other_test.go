//go:build unix && !linux

package soak

import "errors"

func failSyncs() error { return errors.ErrUnsupported }

func submitToTracing() error { return errors.ErrUnsupported }
