package components

func init() {
	AddChinese(map[string]string{
		"unknown":        "未知",
		"just now":       "刚刚",
		"%dm ago":        "%d 分钟前",
		"%dh ago":        "%d 小时前",
		"%dd ago":        "%d 天前",
		"Jan 2, 2006":    "2006年1月2日",
		"queued":         "排队中",
		"running":        "运行中",
		"interrupted":    "已中断",
		"succeeded":      "已成功",
		"failed":         "失败",
		"cancelled":      "已取消",
		"waiting":        "等待中",
		"working":        "工作中",
		"done":           "已完成",
		"stopped":        "已停止",
		"connecting":     "连接中",
		"live":           "实时",
		"reconnecting":   "重新连接中",
		"logged out":     "已退出",
		"needs approval": "待审批",
		"Loading":        "加载中",
		"Copy":           "复制",
		"Copied":         "已复制",
		"This demo's model is scripted; the rest is real.":                    "演示中的模型按脚本作答，其余部分都是真实的。",
		"To connect a real model, restart without --demo and set":             "要接入真实模型，请去掉 --demo 重启，并设置",
		"No model is configured, so this server only watches outside agents.": "尚未配置模型，此服务器只能观察外部智能体。",
		"To run squads, restart it with":                                      "要运行小队，请设置以下变量后重启：",
	})
}
