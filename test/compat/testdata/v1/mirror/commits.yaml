objects:
- |
  tree a4b4c5841c7e54c437d84e424a5fb139176fcc3f
  author Tideway <noreply@tideway.dev> 1798617581 +0000
  committer Tideway <noreply@tideway.dev> 1798617581 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQHMcDS2CReI/jaYnb6i3hv8mCskV9xt8Xf5WUI7wY15X3b5T
   GDFS1O27kp5pNkx5sDU1HcVbT6WBbILha7T79AA=
   -----END SSH SIGNATURE-----

  east: snapshot of configmaps, 14 changed

  Tideway-Cluster: east
  Tideway-Cluster-ID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  Tideway-Target: shop/east
  Tideway-Origin: snapshot
- |
  tree ad0aabf860fcce65f6cd7ed09de54520d3550171
  parent e419c1c99371867f997883ee3f0b6a7181ab4247
  author Tideway <noreply@tideway.dev> 1798617582 +0000
  committer Tideway <noreply@tideway.dev> 1798617582 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQDZHKX2WLSOuuC5YP19bSTxJzivqdjF9ZVt0yT9gg02WOnTy
   ZVOraVl+cUZTp20cFGcjle338s0gMr9UKbyzVgQ=
   -----END SSH SIGNATURE-----

  east: snapshot of deployments.apps, 2 changed

  Tideway-Cluster: east
  Tideway-Cluster-ID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  Tideway-Target: shop/east
  Tideway-Origin: snapshot
- |
  tree 299ceb3252fee6b5b44d5a3682b9298377d372a7
  parent 113f0365ccba96b09f884bbc4a2a161889dbe79d
  author Tideway <noreply@tideway.dev> 1798617582 +0000
  committer Tideway <noreply@tideway.dev> 1798617582 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQHlKAJIDpsqVVvzW3Y+bwia+70rKH3lgmcO+RHThYP4jh8Sz
   5J6DtzHyezWOhUgdgihQgOuPRRAlrPf2DA4feAI=
   -----END SSH SIGNATURE-----

  east: snapshot of gitrepositories.source.toolkit.fluxcd.io, 3 changed

  Tideway-Cluster: east
  Tideway-Cluster-ID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  Tideway-Target: shop/east
  Tideway-Origin: snapshot
- |
  tree 1ea3e82fc10907e0476f5aeb4bab1b46bb1ad97d
  parent 8f19f01dbcda220fcf8bec3b85b6c9ec599d712a
  author Tideway <noreply@tideway.dev> 1798617582 +0000
  committer Tideway <noreply@tideway.dev> 1798617582 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQEsqJ31Uys2YiPEptYtwSn4hHUkYEkL8Eus5ayJfSqJ1WM7C
   +6wkIZQRUue/hr3yhd/NX36LBg5mC4KZgSIwbg4=
   -----END SSH SIGNATURE-----

  east: snapshot of secrets, 6 changed

  Tideway-Cluster: east
  Tideway-Cluster-ID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  Tideway-Target: shop/east
  Tideway-Origin: snapshot
- |
  tree 2c9856afec8722983a1f47c936dc1384d222a7c9
  parent 2b314d219667491cca0360dd0e9c4c667f4363bf
  author Tideway <noreply@tideway.dev> 1798617582 +0000
  committer Tideway <noreply@tideway.dev> 1798617582 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQKI8vBuTXv8Br/79uHE9lhZAuS8H+sBawf1fL5sU2NO/i8jW
   xn5SgExxWnHuys+qQ3TH99i1OhonQaohYGHvVQQ=
   -----END SSH SIGNATURE-----

  edge: snapshot of configmaps, 2 changed

  Tideway-Cluster: edge
  Tideway-Cluster-ID: ed189cb5-ae21-41b1-b9d5-164fef58b8bb
  Tideway-Target: shop/staging-edge
  Tideway-Origin: snapshot
- |
  tree 2b640f934bfd03dc75e0b87825274accd250cdcf
  parent 2c6c9c0b8762cf3f704d51359cb7c5779b03c899
  author Tideway <noreply@tideway.dev> 1798617582 +0000
  committer Tideway <noreply@tideway.dev> 1798617582 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQFg3ILm6s0CjDVL85a6KO4dMmS7UYW7MUShz7so+LevhPf5E
   mnpXmyS/BR4Fs0cew7mRucDMqkaizKx/jIs2vQQ=
   -----END SSH SIGNATURE-----

  edge: snapshot of namespaces, 1 changed

  Tideway-Cluster: edge
  Tideway-Cluster-ID: ed189cb5-ae21-41b1-b9d5-164fef58b8bb
  Tideway-Target: shop/staging-edge
  Tideway-Origin: snapshot
- |
  tree 8cd94bc33c2e973d2bdeeba86c50192cdef2969d
  parent 5c29da2c809fceedaf1727970e060bda5165a6cd
  author Tideway <noreply@tideway.dev> 1798617582 +0000
  committer Tideway <noreply@tideway.dev> 1798617582 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQCEkENf3PE6FnBQ+TIJFYYI2H70eD0j4Kv6JHg/mxiq8jHgm
   /14aOZ36uyEvqeDBs0db9rheQncUK0eMCCvVDAs=
   -----END SSH SIGNATURE-----

  edge: snapshot of storageclasses.storage.k8s.io, 1 changed

  Tideway-Cluster: edge
  Tideway-Cluster-ID: ed189cb5-ae21-41b1-b9d5-164fef58b8bb
  Tideway-Target: shop/staging-edge
  Tideway-Origin: snapshot
- |
  tree 0af57ae81cd716509c84913eb6e808b270ee5ea8
  parent e35213b56bf7ad6d350c2c609944f1f91fc034a4
  author alice <alice@users.tideway.invalid> 1798617582 +0000
  committer Tideway <noreply@tideway.dev> 1798617583 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQLXIEyB18QAYbc+1kyLz8IeJxPobA2GCpdgXs1YN/e38eJ6o
   lHHJBGNAnRjaqzyUWIJMmv7SHKXUcukMTzeOhAY=
   -----END SSH SIGNATURE-----

  east: CREATE configmaps shop/offer

  Tideway-Cluster: east
  Tideway-Cluster-ID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  Tideway-Target: shop/east
  Tideway-Origin: event
  Tideway-User: alice
  Tideway-Field-Manager: test
- |
  tree fd4a4e5c0011f182454fd1f76101fdfadcacc9da
  parent 2d7792bdd9f78864cb24a9a7d5a439452f93eaba
  author bob <bob@users.tideway.invalid> 1798617583 +0000
  committer Tideway <noreply@tideway.dev> 1798617583 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQI/SyOujJv3Oim0bpR02+yDL1LS+KXRknX3iQU44ZUE3KN3V
   tWZcQ9UU5/IPmiJdTMuIj46y+JiOOFpEMWRN0AQ=
   -----END SSH SIGNATURE-----

  east: UPDATE configmaps shop/prices

  Tideway-Cluster: east
  Tideway-Cluster-ID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  Tideway-Target: shop/east
  Tideway-Origin: event
  Tideway-User: bob
  Tideway-Field-Manager: test
- |
  tree dc67994462d5a7d8fd6f90b874da98a9a810498f
  parent 5e6a0ea0cad1cfc596d3600584ebc5a45bcf4f3d
  author Another writer <writer@example.com> 1798617584 +0000
  committer Another writer <writer@example.com> 1798617584 +0000

  Edit by hand
- |
  tree c96fde2b4b4bdaeb1aa5161ea60399e11ccb5483
  parent 494b65f65f7c7940d26af5efa19de3a15c3726ff
  author alice <alice@users.tideway.invalid> 1798617584 +0000
  committer Tideway <noreply@tideway.dev> 1798617584 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQOBxbruc1px1aaEx8lLAjHA/BWQahDPm6UTMCRUIiY6hf1Ol
   R4TyFqokPIQs+hplvsizACiItednJgiKjGVreQw=
   -----END SSH SIGNATURE-----

  east: DELETE configmaps shop/offer

  Tideway-Cluster: east
  Tideway-Cluster-ID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  Tideway-Target: shop/east
  Tideway-Origin: event
  Tideway-User: alice
- |
  tree ff6f6782c5e379d37e3d82d48f7fe2eb33d8cbaa
  parent fd2454d65d018ce0638528d17d2ba0554b056ea5
  author Tideway <noreply@tideway.dev> 1798617585 +0000
  committer Tideway <noreply@tideway.dev> 1798617595 +0000
  gpgsig -----BEGIN SSH SIGNATURE-----
   U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgo32OfUm2W9LYd0WB70LH
   mehBGqWxBV752n3CqTN6LoYAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3Nz
   aC1lZDI1NTE5AAAAQK9OnWSaerhceo3h7peFpi4VAC5QBVYYoYAXYH4bGP4NPM15
   WL238jAEpbrD4JTzJibeDxd3G+imLRNnH9TA9wI=
   -----END SSH SIGNATURE-----

  Raise the prices

  Tideway-Cluster: edge
  Tideway-Cluster-ID: ed189cb5-ae21-41b1-b9d5-164fef58b8bb
  Tideway-Target: shop/staging-edge
  Tideway-Origin: event
  Tideway-Field-Manager: compat.test
  Tideway-Commit-Request: 8f96d21b-a800-449a-9a11-2674fdb09c63
tip: 514b3c3d405b5528964a7e17a7ff5c0bdec050ef
