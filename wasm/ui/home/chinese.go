package home

import "squadwatch/wasm/ui/components"

func init() {
	components.AddChinese(map[string]string{
		"What should the squad work on?": "想让小队做什么？",
		"History":                        "历史记录",
		"Runs":                           "运行",
		"Run":                            "运行",
		"Conversations":                  "对话",
		"Newest":                         "最新",
		"Older":                          "更早",
		"Search all runs":                "搜索所有运行",
		"Status":                         "状态",
		"Role":                           "角色",
		"Date":                           "日期",
		"Any status":                     "全部状态",
		"Any squad":                      "全部小队",
		"Any role":                       "全部角色",
		"Any time":                       "全部时间",
		"Last hour":                      "最近 1 小时",
		"Last 24 hours":                  "最近 24 小时",
		"Last 7 days":                    "最近 7 天",
		"Last 30 days":                   "最近 30 天",
		"On a day…":                      "指定日期…",
		"No runs match":                  "没有符合条件的运行",
		"Search covers titles, thinking, tool calls and output.": "搜索范围包括标题、思考、工具调用和输出。",
		"Clear filters": "清除筛选",
		"No runs yet":   "还没有运行",
		"Start one here, or watch an agent that you already run:": "在这里开始一次运行，或观察你已在使用的智能体：",
		"No conversations yet": "还没有对话",
		"Members":              "成员",
		"Duration":             "耗时",
		"Tokens":               "Token 数",
		"Cost":                 "费用",
		"Started":              "开始于",
		"Project":              "项目",
		"Last used":            "最近使用",
		"Actions":              "操作",
		"Delete run":           "删除运行",
		"Delete":               "删除",
	})
}
