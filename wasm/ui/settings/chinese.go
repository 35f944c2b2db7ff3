package settings

import "squadwatch/wasm/ui/components"

func init() {
	components.AddChinese(map[string]string{
		"Settings":     "设置",
		"Appearance":   "外观",
		"Theme":        "主题",
		"Language":     "语言",
		"System":       "跟随系统",
		"Light":        "浅色",
		"Dark":         "深色",
		"This login":   "当前登录",
		"all projects": "所有项目",
		"Log out":      "退出登录",
		"Server":       "服务器",
		"Wall display": "大屏",
		"One role's work in all runs, in large type.": "用大字显示某个角色在所有运行中的工作。",
		"Open":                "打开",
		"Tokens and projects": "令牌与项目",
		"Name":                "名称",
		"Who holds it":        "持有者",
		"Access":              "权限",
		"Expires":             "过期时间",
		"never":               "永不",
		"in %d days":          "%d 天后",
		"Sees runs, or with a role, only that role's wall. Comes with a pairing link for a screen.": "可查看运行；指定角色后只能查看该角色的大屏。附带用于屏幕的配对链接。",
		"Sees runs, and reports runs of outside agents.":                                            "可查看运行，并上报外部智能体的运行。",
		"Also starts, cancels, steers, approves and deletes.":                                       "还可以启动、取消、引导、审批和删除。",
		"Does everything in its project, and manages its tokens.":                                   "可在所属项目中执行任何操作，并管理令牌。",
		"A project is made when it is first named.":                                                 "项目在首次填写名称时创建。",
		"Create token": "创建令牌",
		"Copy it now. It is stored hashed, and is never shown again.": "请立即复制。令牌只保存哈希值，不会再次显示。",
		"Pairing link":  "配对链接",
		"No tokens yet": "还没有令牌",
		"Make one for each person, program and screen, so that each can be revoked alone.": "为每个人、程序和屏幕各建一个，以便单独撤销。",
		"Revoke token": "撤销令牌",
		"Revoke":       "撤销",
	})
}
