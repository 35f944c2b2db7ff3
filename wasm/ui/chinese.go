package ui

import "squadwatch/wasm/ui/components"

func init() {
	components.AddChinese(map[string]string{
		"Not found": "未找到",
		"There is nothing at this address. It may have been deleted, or belong to another project.": "此地址没有内容。它可能已被删除，或属于其他项目。",
		"Back to runs":                  "返回运行列表",
		"This page could not be loaded": "页面加载失败",
		"Try again":                     "重试",
		"Offline":                       "离线",
		"offline":                       "离线",
		"Offline. This is a copy saved on this device; it updates when the server is back.": "已离线。这是保存在本设备上的副本，服务器恢复后会自动更新。",
		"The server cannot be reached. This page returns by itself when it can.":            "无法连接服务器。恢复连接后，页面会自动刷新。",
		"Nothing is saved on this device":                                                   "本设备上没有保存的内容",
		"Runs that you open are kept for reading offline.":                                  "打开过的运行会被保存，供离线阅读。",
		"Saved":                         "保存于",
		"New task":                      "新任务",
		"Search":                        "搜索",
		"API explorer":                  "API 浏览器",
		"Shortcuts":                     "快捷键",
		"Close":                         "关闭",
		"Squad page":                    "小队页面",
		"Everywhere":                    "所有页面",
		"Writing":                       "输入时",
		"Next or previous block":        "下一个 / 上一个区块",
		"Next or previous member":       "下一位 / 上一位成员",
		"Open or fold the block":        "展开或折叠区块",
		"Copy the block":                "复制区块",
		"Next error":                    "下一个错误",
		"One member or the whole squad": "单个成员 / 整个小队",
		"Play or pause the replay":      "播放或暂停回放",
		"Return to live":                "回到实时",
		"New line":                      "换行",
		"Log in":                        "登录",
		"Log in to Squadwatch":          "登录 Squadwatch",
		"Token":                         "令牌",
		"Paste a token":                 "粘贴令牌",
		"That token is wrong, has expired or was revoked.":      "令牌有误、已过期或已被撤销。",
		"That link has been used or has expired.":               "该链接已被使用或已过期。",
		"Or get a one-time link, on the server's machine, from": "也可以在服务器上获取一次性链接：",
	})
}
