! The MP2 correlation energy of a ring of atoms in the Pariser-Parr-Pople model, with einkern and
! with plain loops. It stops with an error if they differ. docs/fortran.md says how to build it.
!
! The ring's symmetry fixes its Hartree-Fock orbitals, which are plane waves, so they are complex.
program mp2
    use, intrinsic :: iso_fortran_env, only: dp => real64
    use einkern, only: ek_einsum
    implicit none (type, external)

    integer, parameter :: n = 22, o = n / 2, v = n - o ! sites; occupied and virtual orbitals
    real(dp), parameter :: pi = acos(-1.0_dp)
    real(dp), parameter :: hopping = -2.4_dp, on_site = 11.13_dp, bond = 1.4_dp ! eV, eV, angstrom
    real(dp) :: repulsion(n, n), levels(n), energy, expected
    complex(dp) :: orbitals(n, n)

    call hartree_fock()
    energy = with_einkern()
    expected = with_loops()
    print '(a, i0, a, f14.10, a)', 'MP2 of a ring of ', n, ' sites:', energy, ' eV'
    print '(a, es8.1)', 'the difference from plain loops is', abs(energy - expected)
    if (.not. (expected < 0 .and. abs(energy - expected) < 1e-10_dp)) error stop 'WRONG'

contains

    subroutine hartree_fock()
        complex(dp) :: fock(n, n), diagonal(n)
        real(dp) :: distance
        integer :: p, q, wave

        do q = 1, n
            wave = (q / 2) * (-1)**q ! 0, 1, -1, 2, -2, ...: from the lowest level up
            do p = 1, n
                orbitals(p, q) = exp(cmplx(0, 2 * pi * wave * p / n, dp)) / sqrt(real(n, dp))
                distance = bond * sin(pi * abs(p - q) / n) / sin(pi / n)
                repulsion(p, q) = on_site / sqrt(1 + (on_site * distance / 14.397_dp)**2) ! Ohno's
                fock(p, q) = merge(hopping, 0.0_dp, any(abs(p - q) == [1, n - 1]))
            end do
        end do
        ! Subtract exchange. The Coulomb term moves every level alike, so MP2 does not see it.
        call ek_einsum('pq,pi,qi->pq', repulsion, orbitals(:, :o), orbitals(:, :o), out=fock, &
                       conjugate=[.false., .false., .true.], alpha=-1, beta=1)
        call ek_einsum('pk,pq,qk->k', orbitals, fock, orbitals, out=diagonal, &
                       conjugate=[.true., .false., .false.])
        levels = real(diagonal)
    end subroutine

    real(dp) function with_einkern()
        complex(dp), allocatable :: ovov(:, :, :, :), t2(:, :, :, :)
        complex(dp) :: total
        integer :: i, j, a, b

        allocate (ovov(o, v, o, v), t2(o, v, o, v))
        ! The integrals (ia|jb), from five operands in the best order. Nothing is copied.
        associate (occupied => orbitals(:, :o), virtual => orbitals(:, o + 1:))
            call ek_einsum('pi,pa,pq,qj,qb->iajb', occupied, virtual, repulsion, occupied, &
                           virtual, out=ovov, conjugate=[.true., .false., .false., .true., .false.])
        end associate
        do concurrent (i = 1:o, a = 1:v, j = 1:o, b = 1:v)
            t2(i, a, j, b) = conjg(ovov(i, a, j, b)) &
                             / (levels(i) + levels(j) - levels(o + a) - levels(o + b))
        end do
        call ek_einsum('iajb,iajb', t2, ovov, out=total, alpha=2)
        call ek_einsum('iajb,ibja', t2, ovov, out=total, alpha=-1, beta=1)
        with_einkern = real(total)
    end function

    complex(dp) function integral(i, a, j, b)
        integer, intent(in) :: i, a, j, b
        integer :: q

        integral = 0
        do q = 1, n
            integral = integral + sum(conjg(orbitals(:, i)) * orbitals(:, a) * repulsion(:, q)) &
                                  * conjg(orbitals(q, j)) * orbitals(q, b)
        end do
    end function

    real(dp) function with_loops() result(total)
        complex(dp) :: direct
        integer :: i, j, a, b

        total = 0
        do b = o + 1, n
            do a = o + 1, n
                do j = 1, o
                    do i = 1, o
                        direct = integral(i, a, j, b)
                        total = total + real(conjg(direct) * (2 * direct - integral(i, b, j, a))) &
                                        / (levels(i) + levels(j) - levels(a) - levels(b))
                    end do
                end do
            end do
        end do
    end function
end program
