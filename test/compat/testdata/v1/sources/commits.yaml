objects:
- |
  tree ee679cce272108052ba0bbae757710cacf9abaad
  author Another writer <writer@example.com> 1798617521 +0000
  committer Another writer <writer@example.com> 1798617521 +0000

  Edit by hand
- |
  tree 3cea5812256911739ede419f687610cf39a90fff
  parent d446592d3401a13503a8d591770dbc62da90c355
  author Another writer <writer@example.com> 1798617521 +0000
  committer Another writer <writer@example.com> 1798617521 +0000

  Edit by hand
- |
  tree 3926ea5c810da4fd9bd2a5c5f8d0b5efa405f1db
  parent 420d69bd2ea2f933211d0b2a5751976517b3d1f5
  author Another writer <writer@example.com> 1798617572 +0000
  committer Another writer <writer@example.com> 1798617572 +0000

  Edit by hand
- |
  tree 94bba325167572a3f476c4e676524c804a1410a6
  parent 95956bbf5810eae3c370c33a7fb87a13da78d69a
  author Another writer <writer@example.com> 1798617578 +0000
  committer Another writer <writer@example.com> 1798617578 +0000

  Edit by hand
tip: 64213fbeae3bc6b635bca5f9d6c510e39085d155
