package wall

import "squadwatch/wasm/ui/components"

func init() {
	components.AddChinese(map[string]string{
		"Nothing yet": "暂无内容",
		"This role's work appears here as soon as a run gives it some.": "该角色一开始工作，内容就会显示在这里。",
		"%d more at work":    "另有 %d 个正在工作",
		"last output %s ago": "上次输出在 %s 前",
		"Output":             "输出",
		"Tool call":          "工具调用",
		"Log":                "日志",
	})
}
