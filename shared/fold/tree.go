package fold

// A TreeNode is a member with its depth in the run's member tree.
type TreeNode struct {
	*Member
	// Depth is 0 for a member without a known parent.
	Depth int
	// TotalUsage covers the member and its descendants.
	TotalUsage Usage
}

// BuildTree returns every member, each followed by its descendants.
func (r *Run) BuildTree() []TreeNode {
	exists := buildIndex(r.Members, func(m *Member) string { return m.ID })
	children := map[string][]*Member{}
	for _, m := range r.Members {
		parent := m.Parent
		if _, ok := exists[parent]; !ok {
			parent = ""
		}
		children[parent] = append(children[parent], m)
	}
	tree := make([]TreeNode, 0, len(r.Members))
	var walk func(parent string, depth int) Usage
	walk = func(parent string, depth int) (sum Usage) {
		for _, m := range children[parent] {
			i := len(tree)
			tree = append(tree, TreeNode{Member: m, Depth: depth})
			total := walk(m.ID, depth+1)
			total.addUsage(m.Usage)
			tree[i].TotalUsage = total
			sum.addUsage(total)
		}
		return sum
	}
	walk("", 0)
	return tree
}

// ListChildren returns the members that the member with this id created.
func (r *Run) ListChildren(id string) []*Member {
	return filterSlice(r.Members, func(m *Member) bool { return m.Parent == id })
}

// ListMembersCreatedBy returns the members that the tool call with this item key created.
func (r *Run) ListMembersCreatedBy(callKey string) []*Member {
	return filterSlice(r.Members, func(m *Member) bool { return m.CallKey == callKey })
}
