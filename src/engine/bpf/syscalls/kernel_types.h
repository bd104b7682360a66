/* The kernel's structures that only the programs for system calls read. See engine/bpf/kernel.h. */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
    unsigned long bx, cx, dx, si, di, bp, r8, r9, r10, ax, orig_ax, sp;
};

struct super_block {
    unsigned long s_magic;
};

struct qstr {
    const unsigned char *name;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file___named {
    struct path f_path;
};

struct fdtable {
    unsigned int max_fds;
    struct file___named **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root, pwd;
};

struct kernfs_node {
    unsigned long long id;
    const char *name;
};

struct cgroup_subsys_state {
    struct cgroup_subsys_state *parent;
    struct cgroup *cgroup;
    unsigned int flags;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    struct mm_struct *oom_mm;
};

struct thread_info {
    unsigned int status;
};

struct mm_struct___arguments {
    unsigned long arg_start, arg_end;
};

struct linux_binprm {
    const char *filename, *interp;
};

struct task_struct___calling {
    struct thread_info thread_info;
    int exit_code;
    struct files_struct *files;
    struct fs_struct *fs;
    struct signal_struct *signal;
    struct css_set *cgroups;
};

#pragma clang attribute pop

enum {
    TS_COMPAT = 2,
    CSS_ONLINE = 2,
    SIGNAL_GROUP_EXIT = 4,
    TRACE_SIGNAL_DELIVERED = 0,
    TRACE_SIGNAL_IGNORED = 1,
};

#define calling(task) ((const struct task_struct___calling *)(task))
