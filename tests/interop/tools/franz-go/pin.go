// Package pin keeps franz-go in go.mod, for `install franz-go` to build its tests.
package pin

import _ "github.com/twmb/franz-go/pkg/kgo"
