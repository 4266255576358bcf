package proc

import (
	"testing"

	"github.com/junban/junban/internal/testkit"
)

var roles = testkit.Roles{}

func TestMain(m *testing.M) { testkit.Main(m, roles) }
