package search

import "testing"

func TestQueriesFindTheirTools(t *testing.T) {
	documents := []Document{
		{Name: "readTextFile", Source: "files", Description: "Returns the contents."},
		{Name: "write_file", Source: "files", Description: "Creates or overwrites a file."},
		{Name: "listdirectory", Source: "files", Description: "Shows entries."},
		{Name: "getHTTPStatus", Source: "probe", Description: "Checks URLs and can list a directory of hosts."},
		{Name: "quote", Source: "market", Description: "Financial figures for a résumé of the day.", Details: "ticker symbol"},
		{Name: "weather", Source: "amap", Description: "查询指定城市的天气预报"},
		{Name: "train", Source: "rail", Description: "查询城市之间的火车票"},
		{Name: "mail", Source: "post", Description: "メールを送信します"},
		{Name: "checkout", Source: "git", Description: "Switches branches."},
		{Name: "help", Source: "git", Description: "Prints the manual."},
	}
	index := NewIndex(documents)
	for query, want := range map[string]string{
		"read a text file": "readTextFile", "writing files": "write_file", "list directories": "listdirectory", "list a folder": "listdirectory",
		"http status": "getHTTPStatus", "url": "getHTTPStatus", "finance": "quote", "RESUME": "quote", "ｔｉｃｋｅｒ": "quote", "finnancial": "quote",
		"北京明天的天气": "weather", "买火车票": "train", "メール送信": "mail", "check out": "checkout", "help": "help",
		"please help me switch the branch": "checkout", `"switch" AND (NEAR* -`: "checkout",
		"what is it": "", "zebra": "", "\xff\x00": "",
	} {
		got := ""
		if ranked := index.Rank(query, 1); len(ranked) > 0 {
			got = documents[ranked[0]].Name
		}
		if got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestTheFloorFallsOnlySoFar(t *testing.T) {
	f := &Floor{Similarity: 0.4, LessPerWord: 0.04}
	if f.at(1, 10_000) != 0.4 || f.at(128, 500) != 0.2 || f.at(3, 20) >= f.at(3, 200) {
		t.Error(f.at(1, 10_000), f.at(128, 500), f.at(3, 20), f.at(3, 200))
	}
}

func TestAnotherServicesToolMustBeNearerToFit(t *testing.T) {
	index := NewIndex([]Document{{Name: "create_issue", Source: "tracker", Description: "Opens one on GitHub."}})
	meaning := Meaning{similarities: []float32{0.3}, floor: &Floor{Similarity: 0.4, MoreForService: 0.2}}
	for query, want := range map[string]bool{"report a fault": true, "report a fault on github": true, "report a fault in Jira": false} {
		if _, fits := index.RankWith(meaning, query, 5); fits != want {
			t.Errorf("%q: %t", query, fits)
		}
	}
}
