package route_test

import (
	"testing"

	"squadwatch/shared/route"
)

func FuzzPathsParseBack(f *testing.F) {
	f.Add("writer")
	f.Add("a/b?c#d%e 写")
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" {
			t.Skip()
		}
		for path, expected := range map[string]route.Route{
			route.SessionPath(name):          {Page: route.Session, Session: name},
			route.MemberPath("s", "r", name): {Page: route.Run, Session: "s", Run: "r", Member: name},
			route.RunPath("s", name):         {Page: route.Run, Session: "s", Run: name},
			route.WallPath(name):             {Page: route.Wall, Role: name},
			route.WallPath(name) + "/more":   {Page: route.NotFound},
		} {
			if actual := route.Parse(path); actual != expected {
				t.Errorf("%s parses as %+v, expected %+v", path, actual, expected)
			}
		}
	})
}
