package chat

import "squadwatch/wasm/ui/components"

func init() {
	components.AddChinese(map[string]string{
		"Conversation":                             "对话",
		"Delete conversation":                      "删除对话",
		"Delete with its runs and files":           "连同运行和文件一并删除",
		"Nothing said yet":                         "还没有消息",
		"Ask the advisor, or give a squad a task.": "向顾问提问，或给小队布置任务。",
		"Earlier messages":                         "更早的消息",
		"Waiting for the advisor":                  "等待顾问回复",
		"Thinking":                                 "思考",
		"Thought for %s":                           "思考了 %s",
		"Copy link":                                "复制链接",
		"Stop":                                     "停止",
		"Stop now":                                 "确认停止",
		"View squad process":                       "查看小队过程",
		"%d members":                               "%d 名成员",
		"%d tool calls":                            "%d 次工具调用",
		"%d thoughts":                              "%d 次思考",
		"Message or task":                          "消息或任务",
		"Describe a task for a squad, or ask the advisor…": "描述要交给小队的任务，或向顾问提问…",
		"Attach files":                         "添加文件",
		"Attach a folder":                      "添加文件夹",
		"Drop files or folders to attach them": "松开即可添加文件或文件夹",
		"Ask advisor":                          "询问顾问",
		"Squad":                                "小队",
		"Start run":                            "开始运行",
		"No web search is configured, so this squad works from attached files and the links you give it.": "尚未配置网页搜索，该小队只能使用附件和你提供的链接。",
		"%d more files were not attached.": "另有 %d 个文件未添加。",
		"%s was not attached: %s":          "%s 未能添加：%s",
		"%s was not removed: %s":           "%s 未能移除：%s",
		"Remove %s":                        "移除 %s",
		"Remove":                           "移除",
		"%d more":                          "另外 %d 个",
		"%d left":                          "剩余 %d 个",
		"Uploading":                        "上传中",
		"Cited, but never opened: %s":      "被引用但从未打开：%s",
	})
}
